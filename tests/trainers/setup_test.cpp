// Tests of trainers/setup: the inference behind `lehr init`, and data inspection.
#include "tests/trainers/tone_recordings.h"
#include "trainers/setup/data_inspection.h"
#include "trainers/setup/split_selection.h"
#include "trainers/setup/study_inference.h"

namespace lehr {
namespace {

/// Returns one row for each combination of two labels and `values`.
std::vector<RecordingRow> make_crossed_rows(const std::string& column, const StringList& values) {
  std::vector<RecordingRow> rows;
  for (const char* label : {"normal", "inner"}) {
    for (const std::string& value : values) rows.push_back({{"label", label}, {column, value}});
  }
  return rows;
}

TEST(FilenameInference, ExtractsLabelsAndConditionsFromFileNames) {
  StringList inferred;
  const std::vector<RecordingRow> rows = infer_from_paths(
      {"motor_normal_1500rpm_run1.csv", "motor_inner_race_1800rpm_2hp_run2.csv"}, inferred);
  const std::vector<RecordingRow> expected{
      {{"label", "normal"}, {"rpm", "1500"}},
      {{"label", "inner_race"}, {"rpm", "1800"}, {"load", "2"}}};
  EXPECT_EQ(rows, expected);
  EXPECT_THAT(inferred, testing::ElementsAre("label: from file names", "rpm: from the paths",
                                             "load: from the paths"));
}

TEST(FilenameInference, TakesLabelsFromDirectoriesButNotFromSplitNames) {
  StringList inferred;
  const std::vector<RecordingRow> expected{{{"label", "pump"}}, {{"label", "fan"}}};
  EXPECT_EQ(infer_from_paths({"pump/train/1.wav", "fan/test/2.wav"}, inferred), expected);
  EXPECT_THAT(inferred, testing::ElementsAre("label: from directory names"));
}

TEST(FilenameInference, InfersNoLabelFromSerialNumbers) {
  StringList inferred;
  EXPECT_EQ(infer_from_paths({"run1.csv", "run2.csv"}, inferred), std::vector<RecordingRow>(2));
  EXPECT_THAT(inferred, testing::IsEmpty());
}

TEST(SplitSelection, HoldsOutTheNumericallyLargestValueAndFoldsTheOthers) {
  std::vector<RecordingRow> rows = make_crossed_rows("rpm", {"1800", "900", "1200"});
  EXPECT_EQ(select_split(rows, true),
            Json::parse(R"({"by": "rpm", "folds": [900, 1200], "test": [1800]})"));
}

TEST(SplitSelection, PrefersBearingToSpeedAndAssignsBearingsRoundRobin) {
  std::vector<RecordingRow> rows = make_crossed_rows("rpm", {"900", "1800"});
  for (std::size_t i = 0; i < rows.size(); ++i) rows[i]["bearing"] = "b" + std::to_string(i);
  EXPECT_EQ(select_split(rows, true),
            Json::parse(R"({"by": "bearing", "train": ["b2", "b0"], "test": ["b3", "b1"]})"));
}

TEST(SplitSelection, AddsTakeColumnOnlyIfAllowed) {
  std::vector<RecordingRow> rows = make_crossed_rows("file", {"a", "b"});
  EXPECT_EQ(select_split(rows, false), Json::parse(R"({"by": "time"})"));
  EXPECT_FALSE(rows[1].contains("take"));
  EXPECT_EQ(select_split(rows, true), Json::parse(R"({"by": "take", "train": [1], "test": [2]})"));
  EXPECT_EQ(rows[1].at("take"), "2");
}

TEST(TableInference, UsesOptionsOnlyForMissingValuesAndSkipsUnreadableFiles) {
  const TemporaryDirectory directory;
  directory.write_file("inner_1500rpm.csv", format_tone_recording(kHighToneFrequency, 256, 1));
  directory.write_file("normal.csv", format_tone_recording(kLowToneFrequency, 256, 2));
  directory.write_file("outer.npy", "not a NumPy file");
  InferenceNotes notes;
  EXPECT_EQ(format_recording_table(
                scan_directory(directory.get_path(), {.sample_rate = 8000, .rpm = 900}, notes)),
            "file,label,sample_rate,rpm\n"
            "inner_1500rpm.csv,inner,8000,1500\n"
            "normal.csv,normal,8000,900\n");
  EXPECT_THAT(notes.missing, testing::ElementsAre(testing::HasSubstr("outer.npy")));
}

TEST(StudyInference, ReportsMissingColumnsAndWritesNothing) {
  const TemporaryDirectory directory;
  directory.write_file("1.csv", format_tone_recording(kLowToneFrequency, 256, 1));
  directory.write_file("2.csv", format_tone_recording(kHighToneFrequency, 256, 2));
  const InferredStudy study = infer_study(directory.get_path(), {});
  EXPECT_EQ(study.rows.size(), 2);
  EXPECT_FALSE(study.has_rpm);
  EXPECT_THAT(study.notes.missing, testing::ElementsAre(testing::StartsWith("label:"),
                                                        testing::StartsWith("sample_rate:")));
  EXPECT_FALSE(fs::exists(directory.get_path() / kRecordingTableName));
}

TEST(StudyInference, UsesAnExistingTable) {
  const TemporaryDirectory directory;
  directory.write_file(kRecordingTableName,
                       "file,label,sample_rate,rpm\na.csv,x,1000,600\nb.csv,y,1000,600\n"
                       "c.csv,x,1000,900\nd.csv,y,1000,900\n");
  const InferredStudy study = infer_study(directory.get_path(), {});
  EXPECT_TRUE(study.has_rpm);
  EXPECT_THAT(study.notes.missing, testing::IsEmpty());
  EXPECT_THAT(format_study_file(directory.get_path(), study.split),
              testing::HasSubstr(R"(split: {by: "rpm", train: [600], test: [900]})"));
}

TEST(DataInspection, ReportsStatisticsAndWarningsOfEachChannel) {
  const TemporaryDirectory directory;
  const Json result =
      inspect_files({directory.write_file("a.csv", "DE,FE\n2,5\n-2,5\n2,5\n-2,5\n")},
                    {.sample_rate = 8, .channels = "DE+FE"});
  ASSERT_EQ(result["recordings"].size(), 2);
  const Json& record = result["recordings"][0];
  EXPECT_EQ(record["channel"], "DE");
  EXPECT_EQ(record["samples"], 4);
  EXPECT_EQ(record["seconds"], 0.5);
  EXPECT_EQ(record["rms"], 2);
  EXPECT_EQ(record["peak"], 2);
  EXPECT_THAT(result["warnings"].get<StringList>(),
              testing::ElementsAre(testing::StartsWith("FE in ")));
}

TEST(DataInspection, CountsWindowsOfEachClassOnlyWithSettings) {
  const TemporaryDirectory directory;
  const DataSpec spec{write_tone_dataset(directory)};
  EXPECT_EQ(inspect_dataset(spec, std::nullopt)["classes"][0],
            Json::parse(R"({"label": "low", "recordings": 1, "seconds": 5})"));

  // The default split by time gives 3072, 1024 and 1024 samples.
  const Json settings = Json::parse(R"({"model": "linear", "window": 256, "hop": 256})");
  EXPECT_EQ(inspect_dataset(spec, TrainingSettings::parse(Field(settings)))["classes"][1],
            Json::parse(R"({"label": "high", "recordings": 1, "seconds": 5,
                            "train": 12, "validation": 4, "test": 4})"));
}

}  // namespace
}  // namespace lehr
