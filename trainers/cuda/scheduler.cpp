#include "trainers/cuda/scheduler.h"

#include <algorithm>
#include <cstring>
#include <map>

namespace lehr::cuda {
namespace {

struct Footprint {
  int block_count = 0;
  std::vector<const void*> reads;
  std::vector<const void*> writes;  ///< These may be read too.
};

Footprint get_footprint(const Gemm& task) {
  return {
      task.column_tile_count * task.row_block_count * task.split_count,
      {task.left.data, task.right.data, task.bias, task.mask, task.normalized, task.solver.update},
      {task.output.data, task.column_sums}};
}

Footprint get_footprint(const Activation& task) {
  return {divide_up(task.input_layout.channel_count, Activation::kTileChannels) *
              task.window_block_count,
          {task.input, task.output_gradient, task.affine, task.channel_sums},
          {task.input_gradient, task.output, task.affine_gradient, task.running_statistics,
           task.batch_statistics, task.normalized}};
}

Footprint get_footprint(const ParameterUpdate& task) {
  return {divide_up(task.solver.value_count, kThreadsPerBlock * kVectorSize),
          {task.gradients, task.solver.update},
          {task.parameters}};
}

Footprint get_footprint(const Gather& task) {
  return {divide_up(task.batch_size * task.example_size, Gather::kValuesPerBlock),
          {task.examples, task.example_labels, task.order, task.cursor},
          {task.input.data, task.labels}};
}

Footprint get_footprint(const AdvanceCursor& task) {
  return {1, {task.schedule}, {task.cursor, task.update}};
}

Footprint get_footprint(const Copy& task) {
  return {divide_up(task.value_count, Copy::kValuesPerBlock),
          {task.source, task.cursor},
          {task.destination}};
}

Footprint get_footprint(const CrossEntropy& task) {
  return {divide_up(4 * task.targets.batch_size, kThreadsPerBlock),
          {task.targets.labels, task.logits},
          {task.targets.losses, task.logit_gradient}};
}

Footprint get_footprint(const SquaredError& task) {
  return {divide_up(task.batch_size * task.example_size, SquaredError::kValuesPerBlock),
          {task.target.data, task.prediction},
          {task.prediction_gradient, task.losses}};
}

Footprint get_footprint(const Routing& task) {
  if (task.is_backward) {
    return {
        divide_up(task.shape.primary_count, kWarpsPerBlock),
        {task.input.data, task.couplings, task.primaries, task.sum_gradient, task.solver.update},
        {task.input_gradient, task.weights}};
  }
  return {divide_up(task.shape.primary_count, Routing::kTilePrimaries) *
              divide_up(task.shape.batch_size, CapsuleShape::kTileSize),
          {task.input.data, task.weights, task.agreement},
          {task.couplings, task.primaries, task.partial_sums}};
}

Footprint get_footprint(const Squash& task) {
  return {divide_up(task.shape.batch_size * task.shape.class_count, kWarpsPerBlock),
          {task.partial_sums, task.labels},
          {task.sums, task.agreement, task.lengths, task.decoder_input}};
}

Footprint get_footprint(const MarginLoss& task) {
  return {divide_up(4 * task.shape.batch_size * task.shape.class_count, kThreadsPerBlock),
          {task.targets.labels, task.sums, task.decoder_gradient},
          {task.targets.losses, task.sum_gradient}};
}

Footprint get_footprint(const Features& task) {
  return {task.block_count, {task.samples}, {task.workspace, task.output}};
}

Footprint get_task_footprint(const Task& task) {
  Footprint footprint =
      std::visit([](const auto& alternative) { return get_footprint(alternative); }, task);
  std::erase(footprint.reads, nullptr);
  std::erase(footprint.writes, nullptr);
  return footprint;
}

PackedTask pack_task(const Task& task) {
  PackedTask packed{.kind = static_cast<int>(task.index())};
  std::visit(
      [&](const auto& alternative) {
        static_assert(sizeof(alternative) <= sizeof(packed.bytes));
        std::memcpy(packed.bytes.data(), &alternative, sizeof(alternative));
      },
      task);
  return packed;
}

/// The first phase in which a buffer may next be read, or written.
struct Availability {
  std::size_t read_phase = 0;
  std::size_t write_phase = 0;
};

/// Assigns each task to the earliest phase that its dependencies and Phase::kMaxTasks allow.
std::vector<std::vector<const LabeledTask*>> assign_phases(std::span<const LabeledTask> sequence) {
  std::vector<std::vector<const LabeledTask*>> phases;
  std::map<const void*, Availability> buffers;
  for (const LabeledTask& entry : sequence) {
    const Footprint footprint = get_task_footprint(entry.task);
    std::size_t phase = 0;
    for (const void* buffer : footprint.reads) phase = std::max(phase, buffers[buffer].read_phase);
    for (const void* buffer : footprint.writes)
      phase = std::max(phase, buffers[buffer].write_phase);
    while (phase < phases.size() && phases[phase].size() == Phase::kMaxTasks) ++phase;
    phases.resize(std::max(phases.size(), phase + 1));
    phases[phase].push_back(&entry);
    for (const void* buffer : footprint.reads)
      buffers[buffer].write_phase = std::max(buffers[buffer].write_phase, phase + 1);
    for (const void* buffer : footprint.writes) buffers[buffer] = {phase + 1, phase + 1};
  }
  return phases;
}

}  // namespace

int count_blocks(const Task& task) { return get_task_footprint(task).block_count; }

Schedule make_schedule(std::span<const LabeledTask> sequence) {
  Schedule schedule;
  for (const std::vector<const LabeledTask*>& entries : assign_phases(sequence)) {
    Phase& phase = schedule.phases.emplace_back(static_cast<int>(schedule.tasks.size()));
    int block_count = 0;
    for (const LabeledTask* entry : entries) {
      block_count += count_blocks(entry->task);
      phase.block_ends.at(phase.task_count++) = block_count;
      schedule.tasks.push_back(pack_task(entry->task));
      schedule.labels.push_back(entry->label);
    }
  }
  return schedule;
}

}  // namespace lehr::cuda
