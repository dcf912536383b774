#include "watch/time/trace.hpp"

#include "util/error.hpp"

namespace whereran::watch::inline time {
namespace {

std::string quoted(std::string_view text) {
  return "\"" + replace_all(replace_all(printable(text), "\\", "\\\\"), "\"", "\\\"") + "\"";
}

std::string microseconds(uint64_t nanoseconds) { return fmt("{}.{:03}", nanoseconds / 1000, nanoseconds % 1000); }

}  // namespace

void Trace::add(const Timeline::Span& span, std::string_view name, uint64_t start) {
  constexpr std::array kCategories{"loading", "inference", "inference", "stage", "held"};
  const hook::Event& event = span.event;
  const auto activity = static_cast<size_t>(event.activity);
  if (activity >= kCategories.size() || event.start < start || ++spans_ > kMostSpans) return;
  const std::string head = fmt(R"({{"name":{},"cat":"{}","pid":{},"tid":{})", quoted(name), kCategories.at(activity),
                               event.process, event.thread);
  const std::string begin = microseconds(event.start - start);
  if (!span.is_astray)
    return append(fmt(R"({},"ph":"X","ts":{},"dur":{}}})", head, begin, microseconds(event.time - event.start)));
  append(fmt(R"({},"ph":"b","id2":{{"local":"{}"}},"ts":{}}})", head, spans_, begin));
  append(fmt(R"({},"ph":"e","id2":{{"local":"{}"}},"ts":{}}})", head, spans_, microseconds(event.time - start)));
}

void Trace::name_process(int pid, std::string_view name) {
  if (spans_ < kMostSpans)
    append(fmt(R"({{"name":"process_name","ph":"M","pid":{},"args":{{"name":{}}}}})", pid, quoted(name)));
}

void Trace::append(const std::string& event) {
  constexpr size_t kBufferSize = 1U << 18U;
  if (failure_) return;
  buffer_.append(std::exchange(separator_, ",\n")).append(event);
  try {
    if (buffer_.size() >= kBufferSize) file_.write(std::exchange(buffer_, {}));
  } catch (const InputError&) {
    failure_ = std::current_exception();
  }
}

bool Trace::finish() {
  if (failure_) std::rethrow_exception(failure_);
  file_.write(buffer_ + "\n]}\n");
  file_.finish();
  return spans_ > kMostSpans;
}

}  // namespace whereran::watch::inline time
