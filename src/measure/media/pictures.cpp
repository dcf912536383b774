#include "measure/media/pictures.hpp"

#include <png.h>

#include <cmath>

namespace whereran::measure::inline media {
namespace {

constexpr double kLevels = 255;

struct Layout {
  size_t height;
  size_t width;
  size_t channels;
  bool has_channels_last;

  [[nodiscard]] size_t size() const { return height * width * channels; }
};

std::optional<Layout> layout_of(const Dims& dims) {
  const auto back = [&](size_t axis) {
    return axis < dims.size() ? static_cast<size_t>(dims[dims.size() - 1 - axis]) : 1;
  };
  const auto are_channels = [](size_t count) { return count == 1 || count == 3 || count == 4; };
  constexpr size_t kShortestSide = 5;
  // Beyond this, libpng refuses.
  constexpr size_t kLongestSide = 1'000'000;
  Layout layout{back(1), back(0), dims.size() > 2 && are_channels(back(2)) ? back(2) : 1, false};
  if (are_channels(back(0))) layout = {back(2), back(1), back(0), true};
  const bool fits = std::min(layout.height, layout.width) >= kShortestSide &&
                    std::max(layout.height, layout.width) <= kLongestSide &&
                    (dims.size() <= 3 || layout.has_channels_last || are_channels(back(2)));
  return fits ? std::optional(layout) : std::nullopt;
}

/// Networks overshoot their range a little.
std::pair<double, double> range_of(const model::Tensor& tensor) {
  double least = 0;
  double most = 0;
  const size_t size = tensor.size();
  for (size_t i = 0; i < size; ++i) {
    const double value = tensor.get(i);
    if (std::isfinite(value)) std::tie(least, most) = std::pair(std::min(least, value), std::max(most, value));
  }
  if (tensor.type == Element::Uint8 || most > 16) return {0, kLevels};
  return {least < -0.25 * std::min(most, 1.0) ? -1 : 0, 1};
}

/// NaN is black, as it is once cast to bytes.
Picture picture_at(const model::Tensor& tensor, const Layout& layout, size_t start, std::pair<double, double> range) {
  Picture picture{layout.height, layout.width, layout.channels, std::vector<double>(layout.size())};
  const size_t pixels = layout.height * layout.width;
  for (size_t i = 0; i < picture.values.size(); ++i) {
    const size_t place = layout.has_channels_last ? i : (i % layout.channels * pixels) + (i / layout.channels);
    const double value = (tensor.get(start + place) - range.first) / (range.second - range.first);
    picture.values[i] = std::isnan(value) ? 0 : std::clamp(value, 0.0, 1.0);
  }
  return picture;
}

bool is_black(const Picture& picture) {
  for (size_t i = 0; i < picture.values.size(); ++i) {
    if (i % picture.channels < 3 && picture.values[i] * kLevels >= 1.5) return false;
  }
  return true;
}

double mean_square_error(const Picture& a, const Picture& b) {
  double sum = 0;
  for (size_t i = 0; i < a.values.size(); ++i) sum += (a.values[i] - b.values[i]) * (a.values[i] - b.values[i]);
  return sum / static_cast<double>(a.values.size());
}

/// Over every whole 7 by 7 window of every channel. SSIM is Wang and others' index, with sample variances.
void add_window_metrics(const Picture& a, const Picture& b, PictureMetrics& metrics) {
  constexpr size_t kSide = 7;
  constexpr double kArea = kSide * kSide;
  constexpr double kC1 = 0.01 * 0.01;
  constexpr double kC2 = 0.03 * 0.03;
  if (std::min(a.height, a.width) < kSide) return;
  struct Sums {
    double a, b, squares, products;
  };
  const size_t stride = a.width * a.channels;
  double total = 0;
  double windows = 0;
  double errors = 0;
  double worst = 0;
  for (size_t top = 0; top + kSide <= a.height; ++top) {
    std::vector<Sums> columns(stride);
    for (size_t i = top * stride; i < (top + kSide) * stride; ++i) {
      const double x = a.values[i];
      const double y = b.values[i];
      Sums& sums = columns[i % stride];
      sums = {sums.a + x, sums.b + y, sums.squares + (x * x) + (y * y), sums.products + (x * y)};
    }
    for (size_t left = 0; left + ((kSide - 1) * a.channels) < stride; ++left, ++windows) {
      Sums sums{};
      for (size_t step = 0; step < kSide; ++step) {
        const Sums& more = columns[left + (step * a.channels)];
        sums = {sums.a + more.a, sums.b + more.b, sums.squares + more.squares, sums.products + more.products};
      }
      errors += std::abs(sums.a - sums.b) / kArea;
      worst = std::max(worst, std::sqrt(std::max(sums.squares - (2 * sums.products), 0.0) / kArea));
      const double mean_product = sums.a * sums.b / kArea / kArea;
      const double mean_squares = ((sums.a * sums.a) + (sums.b * sums.b)) / kArea / kArea;
      const double covariance = (sums.products - (kArea * mean_product)) / (kArea - 1);
      const double variances = (sums.squares - (kArea * mean_squares)) / (kArea - 1);
      total += ((2 * mean_product) + kC1) * ((2 * covariance) + kC2) / (mean_squares + kC1) / (variances + kC2);
    }
  }
  std::tie(metrics.ssim, metrics.mean_patch_error, metrics.worst_patch_error) =
      std::tuple(total / windows, errors / windows, worst);
}

}  // namespace

bool is_picture(const model::Tensor& tensor) {
  return model::is_numeric(tensor.type) && tensor.size() > 0 && layout_of(tensor.dims);
}

double share_of_limits(const PictureMetrics& picture) {
  return std::max({(1 - picture.ssim.value_or(1)) / (1 - kLeastSimilarity),
                   picture.mean_patch_error.value_or(0) / kMostMeanPatchError,
                   picture.worst_patch_error.value_or(0) / kMostPatchError});
}

std::optional<PicturePair> compare_pictures(const model::Tensor& actual, const model::Tensor& reference) {
  const auto layout = layout_of(reference.dims);
  const size_t size = reference.size();
  if (!is_picture(actual) || !is_picture(reference) || actual.dims != reference.dims) return std::nullopt;
  const auto range = range_of(reference);
  PicturePair worst;
  // One that alone is black is worse than any other that passes, or than any other that fails.
  std::tuple<bool, bool, double> rank{false, false, -1};
  for (size_t start = 0; start < size; start += layout->size()) {
    PicturePair pair{.actual = picture_at(actual, *layout, start, range),
                     .reference = picture_at(reference, *layout, start, range)};
    const double error = mean_square_error(pair.actual, pair.reference);
    PictureMetrics& metrics =
        pair.metrics = {.height = static_cast<int64_t>(layout->height),
                        .width = static_cast<int64_t>(layout->width),
                        .black = range.first,
                        .white = range.second,
                        .psnr_db = error > 0 ? std::optional(-10 * std::log10(error)) : std::nullopt,
                        .is_black = is_black(pair.actual),
                        .reference_is_black = is_black(pair.reference)};
    add_window_metrics(pair.actual, pair.reference, metrics);
    const std::tuple own{share_of_limits(metrics) > 1, metrics.is_black && !metrics.reference_is_black, error};
    if (own > rank) std::tie(worst, rank) = std::pair(std::move(pair), own);
  }
  return worst;
}

Picture difference_picture(const PicturePair& pair) {
  const Picture& actual = pair.actual;
  Picture picture{actual.height, actual.width, 1, std::vector<double>(actual.height * actual.width)};
  for (size_t i = 0; i < actual.values.size(); ++i) {
    double& pixel = picture.values[i / actual.channels];
    pixel = std::max(pixel, std::abs(actual.values[i] - pair.reference.values[i]));
  }
  const double largest = std::ranges::max(picture.values);
  for (double& pixel : picture.values) pixel = largest > 0 ? pixel / largest : 0;
  return picture;
}

std::string encode_png(const Picture& picture) {
  std::vector<uint8_t> pixels;
  for (const double value : picture.values) pixels.push_back(static_cast<uint8_t>(std::lround(value * kLevels)));
  png_image png{.version = PNG_IMAGE_VERSION,
                .width = static_cast<png_uint_32>(picture.width),
                .height = static_cast<png_uint_32>(picture.height),
                .format = PNG_FORMAT_GRAY};
  if (picture.channels > 1) png.format = picture.channels == 3 ? PNG_FORMAT_RGB : PNG_FORMAT_RGBA;
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(png);
  std::string bytes(size, '\0');
  if (png_image_write_to_memory(&png, bytes.data(), &size, 0, pixels.data(), 0, nullptr) == 0)
    throw std::runtime_error(fmt("cannot make a PNG: {}", static_cast<const char*>(png.message)));
  bytes.resize(size);
  return bytes;
}

}  // namespace whereran::measure::inline media
