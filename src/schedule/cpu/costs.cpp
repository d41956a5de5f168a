#include "schedule/cpu/costs.h"

#include <algorithm>

#include "schedule/emitter.h"

namespace sfumato::schedule::cpu {
namespace {

constexpr double kFloat = sizeof(float);

/// Two multipliers, four cycles deep, and two loads a cycle. Sums that find no register go through memory.
double register_tile_cost(const target::Target& target, double rows, double vectors, double depth) {
  const double sums = rows * vectors;
  const double spilled = std::max(0.0, sums + vectors + 1 - target.registers);
  return std::max({1.0, 8 / sums, (rows + vectors + 4 * spilled) / sums}) + 0.5 / sums + 4 / depth;
}

double vectors_in_panel(const Problem& problem) {
  return static_cast<double>(problem.anchor_operand(1).recipe.panel) / problem.target.lanes;
}

double padding(int64_t extent, int64_t step) { return static_cast<double>(round_up(extent, step)) / extent; }

/// What does not fit the core's cache comes from further away.
double cache_cost(const target::Target& target, double bytes) {
  return 1 + 0.2 * std::max(0.0, bytes / target.core_cache_bytes - 1);
}

}  // namespace

double matmul_cost(const Problem& problem, const Matmul& schedule) {
  const graph::Node& filter = problem.anchor_operand(1);
  const int64_t pixels = problem.anchor().shape.pixels();
  const double depth = largest_divisor(filter.shape.channels, schedule.depth);
  const double rows = std::min(schedule.row_tiles * schedule.rows, pixels);
  const double columns = std::min(schedule.panels * filter.recipe.panel, filter.shape.batch);
  const double inner = register_tile_cost(problem.target, schedule.rows, vectors_in_panel(problem), depth);
  // Staging an input and widening a weight are shared by a task's columns and rows.
  return (inner * padding(pixels, schedule.rows) + 8 / columns + 4 / rows) *
         cache_cost(problem.target, (rows * (depth + columns) + depth * filter.recipe.panel) * kFloat);
}

double strassen_cost(const Problem& problem, const Strassen& schedule) {
  const graph::Node& filter = problem.anchor_operand(1);
  const int64_t pixels = problem.anchor().shape.pixels();
  const double depth = largest_divisor(filter.shape.channels / 2, schedule.depth);
  const double pairs = std::min(schedule.row_tiles * schedule.rows, ceil_div(pixels, 2));
  const double columns = std::min(schedule.panels * filter.recipe.panel, filter.shape.batch);
  const double inner = register_tile_cost(problem.target, schedule.rows, vectors_in_panel(problem), depth) + 4 / depth;
  // A product stages and widens sums of two quarters, and is half as wide and as high as its task.
  return 7.0 / 8 * (inner * padding(pixels, 2 * schedule.rows) + 24 / columns + 6 / pairs) *
         cache_cost(problem.target, (pairs * (depth + 2 * columns) + depth * filter.recipe.panel) * kFloat);
}

double winograd_cost(const Problem& problem, const Winograd& schedule) {
  const graph::Node& filter = problem.anchor_operand(1);
  const Shape& out = problem.anchor().shape;
  const int64_t tiles = out.batch * ceil_div(out.height, schedule.tile) * ceil_div(out.width, schedule.tile);
  const double side = schedule.tile + 2;
  const double depth = largest_divisor(filter.shape.channels, schedule.depth);
  const double block = std::min(schedule.row_tiles * schedule.rows, tiles);
  const double inner = register_tile_cost(problem.target, schedule.rows, vectors_in_panel(problem), depth);
  const double transforms = 2 * side / filter.shape.batch + side / filter.shape.channels + side / block;
  const double products = side * side * tiles / (9.0 * out.pixels());
  return products * (inner * padding(tiles, schedule.rows) + transforms) *
         cache_cost(problem.target, side * side * filter.recipe.panel * (block + depth) * kFloat);
}

double attention_cost(const Problem& problem, const Attention& schedule) {
  const Shape& queries = problem.anchor().shape;
  const Shape& keys = problem.anchor_operand(1).shape;
  const int64_t width = queries.channels / problem.anchor().attributes.groups;
  const double block = schedule.key_tiles * schedule.key_rows;
  const double scores = register_tile_cost(problem.target, schedule.key_rows, schedule.query_vectors, width);
  const double values =
      register_tile_cost(problem.target, largest_divisor(width, schedule.value_rows), schedule.query_vectors, block);
  return (scores + values) / 2 * padding(keys.height * keys.width, schedule.key_rows) *
         padding(queries.height * queries.width, schedule.query_vectors * problem.target.lanes);
}

}  // namespace sfumato::schedule::cpu
