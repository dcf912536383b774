#include "util/units.hpp"

#include <cmath>

#include "util/text.hpp"

namespace whereran::inline util {
namespace {

std::string with_unit(double value, std::string_view unit) {
  return value < 9.95 ? fmt("{:.1f} {}", value, unit) : fmt("{:.0f} {}", value, unit);
}

}  // namespace

std::string count_text(uint64_t count) {
  std::string digits = std::to_string(count);
  for (size_t at = digits.size(); at > 3; at -= 3) digits.insert(at - 3, ",");
  return digits;
}

std::string counted(uint64_t count, std::string_view noun, std::string_view plural) {
  if (count == 1) return fmt("1 {}", noun);
  return plural.empty() ? fmt("{} {}s", count_text(count), noun) : fmt("{} {}", count_text(count), plural);
}

std::string time_text(double milliseconds) {
  if (milliseconds < 0.9995) return fmt("{:.0f} µs", milliseconds * 1000);
  return milliseconds < 999.5 ? with_unit(milliseconds, "ms") : with_unit(milliseconds / 1000, "s");
}

std::string fine_time_text(double milliseconds) {
  if (milliseconds < 0.9995) return figure_text(milliseconds * 1000) + " µs";
  return milliseconds < 999.5 ? figure_text(milliseconds) + " ms" : figure_text(milliseconds / 1000) + " s";
}

std::string figure_text(double value) {
  if (value >= 99.95 && value < 1e15) return count_text(static_cast<uint64_t>(std::llround(value)));
  return value == 0 ? "0" : fmt("{:#.3g}", value);
}

std::string bytes_text(double bytes) {
  if (bytes < 999.5) return fmt("{:.0f} B", bytes);
  if (bytes < 999.5e3) return with_unit(bytes / 1e3, "kB");
  return bytes < 999.5e6 ? with_unit(bytes / 1e6, "MB") : with_unit(bytes / 1e9, "GB");
}

std::string share_text(double share) {
  if (share <= 0) return "0%";
  if (share >= 1) return "100%";
  if (share < 0.001) return "<0.1%";
  if (share > 0.999) return ">99.9%";
  return share < 0.1 || share > 0.9 ? fmt("{:.1f}%", share * 100) : fmt("{:.0f}%", share * 100);
}

std::string shape_text(const std::vector<int64_t>& dims) {
  Strings parts;
  for (const int64_t dim : dims) parts.push_back(dim < 0 ? "?" : std::to_string(dim));
  return dims.empty() ? "scalar" : join(parts, "x");
}

}  // namespace whereran::inline util
