// Tests of RecordingPredictor and of trainers/datasets. The end-to-end tests cover HTTP transfers.
#include <set>

#include "tests/trainers/tone_recordings.h"
#include "trainers/datasets/cwru.h"
#include "trainers/datasets/download.h"
#include "trainers/inference/recording_predictor.h"
#include "trainers/training_run.h"

namespace lehr {
namespace {

/// Returns a linear model with the classes "low" and "high", for windows of 256 samples at 1024 Hz.
TrainedModel train_tone_model() {
  const Json settings =
      Json::parse(R"({"model": "linear", "features": "spectrum", "window": 256, "hop": 64})");
  const std::vector<Segment> segments{
      {Signal{make_tone_samples(kLowToneFrequency, 8192, 1)}, 0, 0},
      {Signal{make_tone_samples(kHighToneFrequency, 8192, 2)}, 1, 1}};
  const SegmentSet training_set = filter_segments(segments);
  FeatureCache cache(0);
  TrainingRun run({.feature_config = {TrainingSettings::parse(Field(settings))},
                   .class_names = {"low", "high"},
                   .resampling = {1024},
                   .recording_defaults = {.channels = {"DE"}, .sample_rate = 1024}},
                  training_set, 1, {&cache, make_fused_network});
  run.run_epoch();
  return run.get_model();
}

class RecordingPredictorTest : public testing::Test {
 protected:
  Recording write_recording(double frequency, int sample_count) const {
    return {.file = "tone.csv",
            .path = directory.write_file("tone.csv",
                                         format_tone_recording(frequency, sample_count, 3))};
  }

  TemporaryDirectory directory;
  TrainedModel model = train_tone_model();
};

TEST_F(RecordingPredictorTest, AveragesTheProbabilitiesOfCompleteWindows) {
  std::vector<double> start_times;
  double probability_sum = 0;
  const auto on_window = [&](long /*index*/, double start_seconds, const WindowPrediction& window) {
    start_times.push_back(start_seconds);
    probability_sum += window.probabilities[1];
  };
  RecordingPredictor predictor(model, {}, {.on_window = on_window});
  const RecordingPrediction prediction =
      predictor.predict_recording(write_recording(kHighToneFrequency, 3 * 256 + 100));
  EXPECT_THAT(start_times, testing::ElementsAre(0, 0.25, 0.5));
  EXPECT_EQ(prediction.window_count, 3);
  EXPECT_DOUBLE_EQ(prediction.probabilities[1], probability_sum / 3);
  EXPECT_GT(prediction.probabilities[1], 0.5);
  EXPECT_FALSE(prediction.is_novel.has_value());
  EXPECT_GT(predictor.predict_recording(write_recording(kLowToneFrequency, 256)).probabilities[0],
            0.5);
}

TEST_F(RecordingPredictorTest, TakesSampleRateFromOptionsThenTableThenModel) {
  Recording recording = write_recording(kLowToneFrequency, 2200);
  EXPECT_EQ(RecordingPredictor(model, {}).predict_recording(recording).window_count, 8);
  recording.sample_rate = 2048;
  EXPECT_EQ(RecordingPredictor(model, {}).predict_recording(recording).window_count, 4);
  EXPECT_EQ(
      RecordingPredictor(model, {.sample_rate = 4096}).predict_recording(recording).window_count,
      2);
}

TEST_F(RecordingPredictorTest, WarnsOnceAboutAnAssumedSampleRate) {
  StringList warnings;
  RecordingPredictor predictor(
      model, {}, {.on_warning = [&](const std::string& message) { warnings.push_back(message); }});
  predictor.predict_recording(write_recording(kLowToneFrequency, 256));
  predictor.predict_recording(write_recording(kHighToneFrequency, 256));
  EXPECT_THAT(warnings, testing::ElementsAre(testing::HasSubstr("1024 Hz")));
}

TEST_F(RecordingPredictorTest, RejectsInvalidRecordingsAndRemainsUsable) {
  model.recording_defaults.sample_rate = 0;
  RecordingPredictor predictor(model, {});
  EXPECT_THAT([&] { predictor.predict_recording(write_recording(kLowToneFrequency, 256)); },
              throws_input_error("--sample-rate"));
  const auto count_windows = [&](int sample_count) {
    Recording recording = write_recording(kLowToneFrequency, sample_count);
    recording.sample_rate = 1024;
    return predictor.predict_recording(recording).window_count;
  };
  EXPECT_THAT([&] { count_windows(200); }, throws_input_error("one window requires 0.25 s"));
  EXPECT_EQ(count_windows(400), 1);
}

TEST(FaultOrderResolution, TakesOptionsThenTableThenModel) {
  TrainedModel model;
  model.feature_config.settings = TrainingSettings::parse(
      Field(Json::parse(R"({"model": "linear", "features": "envelope", "axis": "faults"})")));
  EXPECT_THAT([&] { resolve_fault_orders(model, {}, nullptr); },
              throws_input_error("--fault-orders"));
  model.recording_defaults.kinematics.fault_orders = {2, 3};
  const Recording recording{.cells = {{"bpfo", "4"}, {"bpfi", "5"}}};
  EXPECT_EQ(resolve_fault_orders(model, {}, nullptr)[0], 2);
  EXPECT_EQ(resolve_fault_orders(model, {}, &recording)[0], 4);
  EXPECT_EQ(resolve_fault_orders(model, {.fault_orders = "6,7"}, &recording)[0], 6);
}

TEST(InputRecordings, ListsTableRowsThenPathsAndExpandsDirectories) {
  const TemporaryDirectory directory;
  const fs::path& path = directory.get_path();
  std::vector<fs::path> paths;
  for (const Recording& recording :
       list_input_recordings({{"-", path.string()}, write_tone_dataset(directory), true}))
    paths.push_back(recording.path);
  EXPECT_EQ(paths, (std::vector<fs::path>{path / "low.csv", path / "high.csv", "-.wav",
                                          path / "high.csv", path / "low.csv"}));
  EXPECT_THAT([] { list_input_recordings({}); }, throws_input_error("no input"));
}

TEST(CwruDataset, TablesListExactlyTheDownloadedFiles) {
  const TemporaryDirectory directory;
  write_cwru_tables(directory.get_path());
  std::set<std::string> listed_files;
  for (const auto& [name, class_count] :
       {std::pair("ten_classes.csv", 10), std::pair("twelve_classes.csv", 12),
        std::pair("two_sensors.csv", 4)}) {
    std::set<std::string> labels;
    for (const Recording& recording : read_recording_table(directory.get_path() / name)) {
      listed_files.insert(recording.file);
      labels.insert(recording.cells.at("label"));
    }
    EXPECT_EQ(std::ssize(labels), class_count) << name;
  }
  std::set<std::string> downloaded_files;
  for (const DatasetFile& file : list_cwru_files()) downloaded_files.insert(file.name);
  EXPECT_EQ(listed_files, downloaded_files);
}

TEST(CwruDataset, KeepsAnExistingTable) {
  const TemporaryDirectory directory;
  const fs::path path = directory.write_file("ten_classes.csv", "edited");
  write_cwru_tables(directory.get_path());
  EXPECT_EQ(read_file(path), "edited");
}

TEST(DownloadFile, VerifiesAnExistingFileWithoutARequest) {
  const TemporaryDirectory directory;
  const fs::path path = directory.write_file("97.mat", "contents");
  EXPECT_FALSE(download_file("", path, compute_sha256("contents"), {}));
  EXPECT_THAT([&] { download_file("", path, compute_sha256("other contents"), {}); },
              testing::ThrowsMessage<std::runtime_error>(testing::HasSubstr("checksum mismatch")));
  EXPECT_EQ(read_file(path), "contents");
}

}  // namespace
}  // namespace lehr
