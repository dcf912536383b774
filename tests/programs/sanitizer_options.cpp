// Linked into a sanitized whereran. Tests clear its environment, and it takes a worker's death for ORT's, so the
// options are set here and the reports go to files.

// NOLINTBEGIN(bugprone-reserved-identifier): the sanitizers choose these names.
extern "C" {

/// The tests have ORT die of signals, and preload fakes. The search for leaks needs a whole /proc, which made-up
/// machines lack, so the unit tests do that.
const char* __asan_default_options() {
  return "log_path=" SANITIZER_REPORTS
         "/address:handle_segv=0:handle_sigbus=0:handle_sigfpe=0:verify_asan_link_order=0:detect_leaks=0:"
         "allocator_may_return_null=1";
}

const char* __ubsan_default_options() { return "log_path=" SANITIZER_REPORTS "/undefined:print_stacktrace=1"; }
}
// NOLINTEND(bugprone-reserved-identifier)
