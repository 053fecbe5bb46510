#include <complex>
#include <numbers>

#include "tests/test_utils.h"
#include "trainers/signals/csv.h"
#include "trainers/signals/data_plan.h"

namespace lehr {
namespace {

using testing::ElementsAre;

std::vector<Recording> parse_table(const std::string& text) {
  return read_recording_table(TemporaryDirectory().write_file("recordings.csv", text));
}

TEST(FormatCsvCell, QuotesOnlyCellsWithSeparatorsOrQuotes) {
  EXPECT_EQ(format_csv_cell(Json()), "");
  EXPECT_EQ(format_csv_cell("outer race"), "outer race");
  EXPECT_EQ(format_csv_cell("pit, 0.007\""), R"("pit, 0.007""")");
}

TEST(FormatCsvCell, EscapesFormulasButNotNegativeNumbers) {
  EXPECT_EQ(format_csv_cell("=A1"), "'=A1");
  EXPECT_EQ(format_csv_cell("-1"), "'-1");
  EXPECT_EQ(format_csv_cell(-1), "-1");
}

TEST(RecordingTable, SpreadsheetDialectsParseToSameRecording) {
  for (const std::string text :
       {"file,label,sample_rate,channels\nrig/a.mat,\"pit, 0.007\"\"\",12000.5,x+y\n",
        "\xef\xbb\xbfsep=;\r\nRig 3;;\r\n\r\nFile;Label;Sample "
        "Rate;Channels;\r\n;;;\r\nrig\\a.mat;\"pit, 0.007\"\"\";12000,5;x + y;\r\n",
        "CHANNELS\tsample-rate\tnote\tlabel\tfile\r x+y \t1.20005E+04\t\"two\nlines\"\tpit, "
        "0.007\"\trig/a.mat"}) {
    const std::vector<Recording> table = parse_table(text);
    ASSERT_EQ(table.size(), 1) << text;
    EXPECT_EQ(table[0].file, "rig/a.mat");
    EXPECT_EQ(table[0].cells.at("label"), "pit, 0.007\"");
    EXPECT_EQ(table[0].sample_rate, 12000.5);
    EXPECT_THAT(table[0].channels, ElementsAre("x", "y"));
  }
}

DataPlan make_plan_from_table(const std::string& table, Json data = Json::object()) {
  const TemporaryDirectory directory;
  directory.write_file("r.csv", table);
  data["recordings"] = "r.csv";
  const Json trainer{{"model", "wdcnn"}, {"data", data}};
  return make_data_plan(TrainerSpec::parse(Field(trainer, "trainer"), directory.get_path()).data);
}

TEST(RecordingTable, LabelsDifferingInCaseOrUnicodeFormAreOneClass) {
  EXPECT_THAT(
      make_plan_from_table("file,label,sample_rate\na,W\u00e4lz,1\nb,WA\u0308LZ,1\nc,Walz,1\n")
          .class_names,
      ElementsAre("W\u00e4lz", "Walz"));
}

TEST(RecordingTable, CustomLabelAndFilterColumnsSelectClasses) {
  const std::string table =
      "file,State,sample_rate,load\na,Normal 1,1,0\nb,ball,1,0.0\nc,,1,2\nd,okra,1,3\n";
  const auto plan = [&](const char* data) {
    return make_plan_from_table(table, Json::parse(data));
  };
  const DataPlan default_plan = plan(R"({"label": "state", "where": {"Load": [0, 3]}})");
  EXPECT_THAT(default_plan.class_names, ElementsAre("Normal 1", "ball", "okra"));
  EXPECT_THAT(default_plan.is_healthy, ElementsAre(true, false, false));
  EXPECT_THAT(plan(R"({"label": "state", "where": {"load": 0}, "healthy": "Ball"})").is_healthy,
              ElementsAre(false, true));
  const std::map<const char*, std::string> cases{
      {R"({"label": "state"})", "r.csv:4: state is empty"},
      {R"({"label": "stat"})", "did you mean 'state'?"},
      {R"({"label": "state", "where": {"load": 1}})", "no recording has load = 1"},
      {R"({"label": "state", "where": {"load": 0, "state": "okra"}})", "no recording matches all"},
      {R"({"label": "state", "where": {"load": 0}, "healthy": "fine"})",
       "there is no class 'fine'"}};
  for (const auto& [data, message] : cases)
    EXPECT_THAT([&] { plan(data); }, throws_input_error(message));
}

TEST(Kinematics, Bearing6205MatchesPublishedCwruFaultOrders) {
  for (const char* columns :
       {"balls;ball diameter;pitch_diameter\na;1;9;0,3126;1,537", "BPFO;BPFI\na;1;3,5848;5,4152",
        "bpfo;bpfi;bsf\na;1;3.5848;5.4152;2.3567"}) {
    EXPECT_THAT(read_fault_orders(parse_table(std::string("file;sample_rate;") + columns)[0]),
                testing::Pointwise(testing::DoubleNear(1e-3), {3.5848, 5.4152, 4.7135}));
  }
  EXPECT_THAT(
      [] { read_fault_orders(parse_table("file,sample_rate,bpfo,bpfi\na,1,107.4,162.2")[0]); },
      throws_input_error("csv:2: bpfo is '107.4'"));
  EXPECT_THAT([] { read_rpm(parse_table("file,sample_rate,rpm\na,1,1.797")[0]); },
              throws_input_error("rpm '1.797' is ambiguous"));
}

TEST(RecordingTable, InvalidTableThrowsWithLineAndReason) {
  const std::string header = "file,label,sample_rate\n";
  const std::map<std::string, std::string> cases{
      {"file,label,hertz\n", "csv:1: required column 'sample_rate' is missing"},
      {header, "lists no recordings"},
      {header + "\na.mat,,100\n", "csv:3: label is empty"},
      {header + "a.mat,x,12.000\n", "sample_rate '12.000' is ambiguous"},
      {header + "a.mat,x,12 kHz\n", "expected a number > 0 in Hz"},
      {header + "a.mat,x,12,000\n", "beyond the header's 3 columns"}};
  for (const auto& [text, message] : cases)
    EXPECT_THAT([&] { make_plan_from_table(text); }, throws_input_error(message));
}

DataPlan make_plan_with_split(const std::string& split) {
  return make_plan_from_table(
      "file,label,sample_rate,rpm\na,x,100,800\nb,y,100,800.0\nc,x,100,900\nd,y,100,900\ne,x,50,"
      "1000\nf,x,100,1100\ng,y,100,1100\n",
      {{"split", Json::parse(split)}});
}

auto matches_range(SplitPart part, double begin_fraction, double end_fraction, int fold = 0) {
  return testing::FieldsAre(part, begin_fraction, end_fraction, fold);
}

TEST(Split, ByTimeDefaultsToSixtyTwentyTwentyPercent) {
  const DataPlan plan = make_plan_with_split(R"({"by": "time"})");
  EXPECT_THAT(plan.recordings.at(4).ranges,
              ElementsAre(matches_range(SplitPart::train, 0, 0.6),
                          matches_range(SplitPart::validation, 0.6, 0.8),
                          matches_range(SplitPart::test, 0.8, 1)));
  EXPECT_EQ(plan.resampling.target_rate, 50);
}

TEST(Split, WithoutValidationPartUsesEndOfTrainingRecordings) {
  const DataPlan plan = make_plan_with_split(R"({"by": "RPM", "train": [800], "test": 900})");
  ASSERT_EQ(plan.recordings.size(), 4);
  EXPECT_THAT(plan.recordings[1].ranges, ElementsAre(matches_range(SplitPart::train, 0, 0.8),
                                                     matches_range(SplitPart::validation, 0.8, 1)));
  EXPECT_THAT(plan.recordings[2].ranges, ElementsAre(matches_range(SplitPart::test, 0, 1)));
}

TEST(Split, FoldWithMissingClassIsAccepted) {
  const DataPlan plan =
      make_plan_with_split(R"({"by": "rpm", "folds": [800, 900, [1000]], "test": 1100})");
  EXPECT_EQ(plan.fold_count, 3);
  EXPECT_THAT(plan.recordings.at(4).ranges,
              ElementsAre(matches_range(SplitPart::validation, 0, 1, 2)));
}

TEST(Split, OverlappingOrUnknownValuesThrow) {
  const std::map<std::string, std::string> cases{
      {R"({"by": "rpn", "train": [800], "test": [900]})", "did you mean 'rpm'?"},
      {R"({"by": "rpm", "train": [800], "test": [700]})", "no recording has rpm = 700"},
      {R"({"by": "rpm", "train": [800, 900], "test": [900]})", "900 is assigned to two parts"},
      {R"({"by": "rpm", "train": [800], "test": [1000]})", "the test part has no recording of 'y'"},
      {R"({"by": "rpm", "folds": [800, 1000], "test": [900]})",
       "the training data without 800 has no recording of 'y'"},
      {R"({"by": "rpm", "folds": [800, 900], "test": [900]})", "900 is assigned to two parts"},
      {R"({"by": "rpm", "folds": [800], "test": [900]})", "must list 2 to"},
      {R"({"by": "time", "train": 0.7, "validation": 0.2, "test": 0.2})", "add up to 1.1"}};
  for (const auto& [split, message] : cases)
    EXPECT_THAT([&] { make_plan_with_split(split); }, throws_input_error(message));
}

/// Resamples one second of a unit cosine, and returns the complex amplitude of the middle half of
/// the result at `measured_hertz`.
std::complex<double> measure_response(const ResamplingConfig& resampling, double source_rate,
                                      double hertz, double measured_hertz) {
  constexpr double kTwoPi = 2 * std::numbers::pi;
  std::vector<float> tone(static_cast<std::size_t>(source_rate));
  for (std::size_t i = 0; i < tone.size(); ++i)
    tone[i] = static_cast<float>(std::cos(kTwoPi * hertz * static_cast<double>(i) / source_rate));
  const std::vector<float> out = resampling.resample(tone, source_rate);
  EXPECT_EQ(out.size(), resampling.target_rate);
  std::complex<double> sum;
  for (std::size_t i = out.size() / 4; i < out.size() * 3 / 4; ++i) {
    sum += std::polar(1.0,
                      -kTwoPi * measured_hertz * static_cast<double>(i) / resampling.target_rate) *
           double{out[i]};
  }
  return sum * 4.0 / resampling.target_rate;
}

TEST(ResamplingConfig, DownsamplingPreservesPassbandWithoutAliasing) {
  const ResamplingConfig downsampling = ResamplingConfig::from_rates({48000}, 12000);
  EXPECT_LT(std::abs(measure_response(downsampling, 48000, 1000, 1000) - 1.0), 2e-3);
  EXPECT_LT(std::abs(measure_response(downsampling, 48000, 7000, 5000)), 1e-4);
}

TEST(ResamplingConfig, MixedSourceRatesHaveSameFrequencyResponse) {
  for (const double target_rate : {12000, 24000}) {
    const ResamplingConfig mixed_rates = ResamplingConfig::from_rates({12000, 48000}, target_rate);
    for (const double hertz : {1000, 5000, 5400, 5500, 5600, 5900}) {
      EXPECT_LT(std::abs(measure_response(mixed_rates, 12000, hertz, hertz) -
                         measure_response(mixed_rates, 48000, hertz, hertz)),
                0.01)
          << hertz;
    }
    EXPECT_LT(std::abs(measure_response(mixed_rates, 48000, 9000, 9000)), 1e-4);
  }
}

}  // namespace
}  // namespace lehr
