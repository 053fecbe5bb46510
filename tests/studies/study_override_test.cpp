#include "studies/config/study_file.h"
#include "tests/test_utils.h"

namespace lehr {
namespace {

std::string dump_overridden_tree(const std::string& text, const std::string& assignment) {
  StudyFile file = StudyFile::from_text("study.yaml", text);
  file.apply_override(assignment, "--set");
  return dump_json(file.get_tree());
}

void expect_override(const std::string& text, const std::string& assignment,
                     const std::string& expected_text) {
  EXPECT_EQ(dump_overridden_tree(text, assignment),
            dump_json(StudyFile::from_text("expected", expected_text).get_tree()))
      << assignment;
}

TEST(StudyOverride, ExpandsShortForms) {
  expect_override("optimizer: grid", "optimizer.points=3", "optimizer: {kind: grid, points: 3}");
  expect_override("optimizer: grid", "optimizer={points: 3}", "optimizer: {points: 3, kind: grid}");
  expect_override("launcher: local", "launcher.cpus=2", "launcher: {kind: local, cpus: 2}");
  expect_override("confirm: true", "confirm.top=5", "confirm: {top: 5}");
  expect_override("space: {k: {length: 2}}", "space.k.length.high=4",
                  "space: {k: {length: {low: 2, high: 4}}}");
  expect_override("{objective: {metric: m}, result: {pattern: a}}", "result.pattern.n=b",
                  "{objective: {metric: m}, result: {pattern: {m: a, n: b}}}");
  expect_override("limits: a < 1", "limits[1]=b < 2", "limits: [a < 1, b < 2]");
}

TEST(StudyOverride, ShortFormKeepsOptionsOfSameKind) {
  expect_override("launcher: {cpus: 4}", "launcher=slurm", "launcher: {cpus: 4, kind: slurm}");
  expect_override("optimizer: {kind: grid, points: 3}", "optimizer=grid",
                  "optimizer: {kind: grid, points: 3}");
  expect_override("confirm: {top: 5}", "confirm=yes", "confirm: {top: 5}");
  expect_override("confirm: {top: 5}", "confirm=false", "confirm: false");
  expect_override("launcher: {cpus: 4}", "launcher=local", "launcher: local");
  expect_override("launcher: {prefix: [ssh]}", "launcher=slurm", "launcher: slurm");
}

TEST(StudyOverride, RemovingAbsentKeyEnablesNothing) {
  expect_override("seed: 1", "launcher.cpus=null", "seed: 1");
  expect_override("confirm: false", "confirm.top=null", "confirm: false");
  expect_override("{seed: 1, name: a}", "seed=null", "name: a");
}

TEST(StudyOverride, AddressesListItemsAndDottedNames) {
  expect_override("objective: [{goal: a}, {goal: b}]", "objective[1].goal=c",
                  "objective: [{goal: a}, {goal: c}]");
  expect_override("objective: [{metric: m}]", "objective.goal=c",
                  "objective: [{metric: m, goal: c}]");
  expect_override("command: [a, b, c]", "command.1=null", "command: [a, c]");
  expect_override("space: {a.b: {low: 0}}", "space.a.b.high=1", "space: {a.b: {low: 0, high: 1}}");
  expect_override("space: {a: {}}", "space.a.b={type: int}", "space: {a: {}, a.b: {type: int}}");
  expect_override("seed: 1", "env.EMPTY=", "{seed: 1, env: {EMPTY: ''}}");
}

TEST(StudyOverride, RejectsWhatWouldDropAValue) {
  const std::map<std::string, std::string> message_by_assignment{
      {"objective.goal=c", "as in objective[0]"},
      {"objective[3].goal=c", "expected an index from [0] to [2]"},
      {"prune.after=3", "prune: is a single value"},
      {"env.A=run #3", "# starts a YAML comment"},
      {"env.A=#fff", "# starts a YAML comment"},
      {"env.A='b", "not valid YAML"},
      {"env.A=[b] c", "not valid YAML"}};
  for (const auto& [assignment, message] : message_by_assignment) {
    EXPECT_THAT([&] { dump_overridden_tree("{objective: [{}, {}], prune: no}", assignment); },
                throws_input_error(message));
  }
}

TEST(StudyOverride, ErrorsOmitEnvironmentValues) {
  for (const char* assignment : {"env.A=*secret", "env.A=!secret", "env.A='secret"}) {
    EXPECT_THAT([&] { dump_overridden_tree("seed: 1", assignment); },
                testing::ThrowsMessage<InputError>(testing::Not(testing::HasSubstr("secret"))));
  }
  EXPECT_THAT([] { Field(Json({"A=secret"}), "env").get_keys(); },
              throws_input_error("env: is a list, but must be"));
}

}  // namespace
}  // namespace lehr
