#pragma once

#include "model/pipelines/folder.hpp"

namespace whereran::model::inline pipelines {

/// If the folder is Stable Diffusion 1.x, 2.x or XL: names its family, puts its parts in the order in which they run,
/// and sets how often each runs for one image from text.
bool recognise_diffusion(ModelFolder& folder, std::optional<int> steps);

/// Adds to each part's last request the shapes that it lacks, for the height, width and batch in `dims`, or else for
/// the size that the pipeline was made for. Throws InputError if the models cannot take that size.
void add_diffusion_shapes(ModelFolder& folder, std::map<std::string, int64_t> dims);

}  // namespace whereran::model::inline pipelines
