#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace whereran::inline util {

/// "1,412"
std::string count_text(uint64_t count);
/// "1 node", "1,412 nodes"; pass `plural` where adding an s is wrong.
std::string counted(uint64_t count, std::string_view noun, std::string_view plural = {});
/// "35 µs", "4.2 ms", "8.4 s"
std::string time_text(double milliseconds);
/// To three figures: "20.4 µs", "4.21 ms", "118 ms"
std::string fine_time_text(double milliseconds);
/// To three figures, or all of its whole part: "0.0421", "39.8", "48,210"
std::string figure_text(double value);

/// "512 B", "24.6 kB", "1.1 GB"
std::string bytes_text(double bytes);
/// A share from 0 to 1. Only exactly 0 and 1 read "0%" and "100%".
std::string share_text(double share);
/// "1x3x224x224", "scalar"; an unknown (negative) dimension is "?".
std::string shape_text(const std::vector<int64_t>& dims);

}  // namespace whereran::inline util
