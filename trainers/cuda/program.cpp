// Runs a schedule as CUDA graphs.
#include <map>

#include "trainers/cuda/kernels.h"
#include "trainers/cuda/runtime.h"
#include "trainers/cuda/thread_stream.h"

namespace lehr::cuda {
namespace {

/// Kernels compiled for an architecture before sm_90 lack `griddepcontrol.wait`, whichever GPU runs
/// them.
bool can_kernels_overlap() {
  cudaFuncAttributes attributes{};
  check_status(cudaFuncGetAttributes(&attributes, get_phase_kernel()), "cudaFuncGetAttributes");
  return attributes.ptxVersion >= 90;
}

class GraphProgram final : public Program {
 public:
  GraphProgram(const Schedule& schedule, bool may_overlap)
      : tasks_(schedule.tasks), phases_(schedule.phases), may_overlap_(may_overlap) {}

  void run(int repeat_count) override {
    const int multi_step_launch_count =
        repeat_count >= 8 * kStepsPerGraph ? repeat_count / kStepsPerGraph : 0;
    launch_graph(kStepsPerGraph, multi_step_launch_count);
    launch_graph(1, repeat_count - multi_step_launch_count * kStepsPerGraph);
  }

 private:
  // A graph launch costs the host about 2 microseconds, and phases overlap only within a graph.
  static constexpr int kStepsPerGraph = 8;

  using Executable = UniqueHandle<cudaGraphExec_t, cudaGraphExecDestroy>;

  void launch_phase(Phase phase) const {
    cudaLaunchAttribute overlap{.id = cudaLaunchAttributeProgrammaticStreamSerialization};
    overlap.val.programmaticStreamSerializationAllowed = 1;
    const cudaLaunchConfig_t config{.gridDim = dim3(phase.count_blocks()),
                                    .blockDim = dim3(kThreadsPerBlock),
                                    .stream = get_stream(),
                                    .attrs = &overlap,
                                    .numAttrs = may_overlap_ ? 1U : 0U};
    const PackedTask* tasks = tasks_.data();
    std::array<void*, 2> arguments{static_cast<void*>(&tasks), &phase};
    check_status(cudaLaunchKernelExC(&config, get_phase_kernel(), arguments.data()),
                 "cudaLaunchKernel");
  }

  Executable capture_graph(int step_count) const {
    check_status(cudaStreamBeginCapture(get_stream(), cudaStreamCaptureModeThreadLocal),
                 "cudaStreamBeginCapture");
    std::exception_ptr failure;
    try {
      for (int step = 0; step < step_count; ++step) {
        for (const Phase& phase : phases_) launch_phase(phase);
      }
    } catch (const std::exception&) {
      failure = std::current_exception();
    }
    cudaGraph_t graph = nullptr;
    const cudaError_t status = cudaStreamEndCapture(get_stream(), &graph);
    const UniqueHandle<cudaGraph_t, cudaGraphDestroy> owner(graph);
    if (failure) std::rethrow_exception(failure);
    check_status(status, "cudaStreamEndCapture");
    cudaGraphExec_t executable = nullptr;
    check_status(cudaGraphInstantiate(&executable, graph, 0), "cudaGraphInstantiate");
    return Executable(executable);
  }

  void launch_graph(int step_count, int launch_count) {
    for (int launch = 0; launch < launch_count; ++launch) {
      Executable& graph = graphs_[step_count];
      if (!graph) graph = capture_graph(step_count);
      check_status(cudaGraphLaunch(graph.get(), get_stream()), "cudaGraphLaunch");
    }
  }

  DeviceArray<PackedTask> tasks_;
  std::vector<Phase> phases_;
  bool may_overlap_;
  std::map<int, Executable> graphs_;  // By their number of steps.
};

}  // namespace

std::unique_ptr<Program> make_program(const Schedule& schedule, LaunchMode mode) {
  return std::make_unique<GraphProgram>(schedule,
                                        mode == LaunchMode::overlapped && can_kernels_overlap());
}

}  // namespace lehr::cuda
