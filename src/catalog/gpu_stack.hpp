#pragma once

#include <array>
#include <span>

#include "util/text.hpp"

/// What is known of the libraries and drivers below ORT, and cannot be read from their files.
namespace whereran::inline catalog {

/// {9, 10, 2}. Empty if unknown.
using Version = std::vector<int64_t>;

/// The numbers at the start of "9.10.2.21" or "10.13.3.post1".
Version parse_version(std::string_view text);
/// "libcudnn" and "9" from "libcudnn.so.9". The suffix is empty if there is none.
std::string library_stem(std::string_view file_name);
std::string library_suffix(std::string_view file_name);

/// ToLoad: the provider does not load without it. ToRun: it loads, and common operators then fail.
/// ForSome: only a few operators or plans fail. Spare: it is loaded if it is there.
enum class Need : uint8_t { ToLoad, ToRun, ForSome, Spare };
constexpr auto names_of(Need /*tag*/) { return std::array{"to-load", "to-run", "for-some", "spare"}; }

struct LazyLibrary {
  /// In the order in which they are tried.
  Strings names;
  Need need;
  /// The one to report if none is found.
  std::string usual_name;
};

/// What the library in `file_name` loads with dlopen. `linked` is what it lists as needed.
std::vector<LazyLibrary> lazy_libraries(std::string_view file_name, const Version& version, const Strings& linked,
                                        int cuda_major);

/// "cuDNN"; the stem for a library that is not in the table.
std::string library_title(std::string_view file_name);
/// What fails without a library that is needed ToRun or ForSome.
std::string_view library_purpose(std::string_view file_name);
/// It comes with the GPU's driver, so no package of the application's can supply it.
bool is_driver_library(std::string_view file_name);
/// The start of the name of the wheel's dist-info folder: "nvidia_cudnn". Empty if it has no wheel.
std::string wheel_prefix(std::string_view file_name);

/// A requirement that installs the library. Nothing if there is none, or the CUDA version is newer than the table.
std::optional<std::string> pip_requirement(std::string_view soname, int cuda_major);
std::optional<std::string> conda_requirement(std::string_view soname);
/// Debian's and Ubuntu's package.
std::optional<std::string> system_package(std::string_view soname);

struct CudaRelease {
  int major;
  /// The oldest driver branch that runs it.
  int driver;
  int oldest_sm;
  /// The releases of PyPI's onnxruntime-gpu that are built for it.
  std::string_view ort_releases;
};

/// Null for a release that is not in the table.
const CudaRelease* cuda_release(int major);

/// The oldest driver branch that reports this release of CUDA, such as 12.4, as its own. 0 if the table does not say.
int driver_for_cuda(Version release);

/// Why this release of a library cannot use a GPU.
struct SmLimit {
  /// The release from which on the GPU is dropped, or supported.
  std::string boundary;
  bool needs_older = false;
};

/// Nothing if it can, or if the table does not say.
std::optional<SmLimit> sm_limit(std::string_view stem, const Version& version, int sm);

/// The value of HSA_OVERRIDE_GFX_VERSION for the nearest architecture that ROCm is built for: "10.3.0" for "gfx1032".
/// Empty if the table has none.
std::string amd_stand_in(std::string_view architecture);

struct Place {
  /// A pattern for find_paths.
  std::string_view folders;
  std::string_view title;
};

/// Where libraries get installed out of the loader's sight: below site-packages, and below the root.
std::span<const Place> python_places();
std::span<const Place> system_places();

}  // namespace whereran::inline catalog
