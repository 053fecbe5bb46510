// The `lehr` executable: defines the subcommands and their options, and dispatches to them. This is
// the only file that includes CLI11, which is slow to compile.
#include <fmt/format.h>
#include <sys/prctl.h>

#include <CLI/CLI.hpp>
#include <csignal>

#include "integration/installation.h"
#include "tools/cli/ask_tell.h"
#include "tools/cli/best.h"
#include "tools/cli/compare.h"
#include "tools/cli/completion.h"
#include "tools/cli/data_fetch.h"
#include "tools/cli/data_inspect.h"
#include "tools/cli/errors.h"
#include "tools/cli/import.h"
#include "tools/cli/init.h"
#include "tools/cli/predict.h"
#include "tools/cli/report.h"
#include "tools/cli/rerun.h"
#include "tools/cli/run.h"
#include "tools/cli/show.h"
#include "tools/cli/status.h"
#include "tools/cli/trials.h"
#include "trainers/datasets/cwru.h"

namespace lehr {
namespace {

// CLI11 omits a command or option in this group from the help text.
constexpr const char* kHiddenGroup = "";

/// In the order of OutputFormat.
StringList get_format_names() { return {"table", "json", "csv"}; }

CLI::Validator make_range_validator(double low, double high) {
  return {[=](const std::string& text) {
            const double value = parse_number(text).value_or(0);
            return value >= low && value <= high
                       ? ""
                       : fmt::format("expected a number from {:g} to {:g}, got '{}'", low, high,
                                     text);
          },
          ""};
}

/// Appends the completions of each visible subcommand of `command`, and then its own.
void collect_completions(const CLI::App& command, const std::string& command_path,
                         std::vector<CommandCompletion>& completions) {
  StringList candidates;
  for (const CLI::App* subcommand : command.get_subcommands(nullptr)) {
    if (subcommand->get_group() == kHiddenGroup) continue;
    candidates.push_back(subcommand->get_name());
    collect_completions(*subcommand, std::string(trim(command_path + ' ' + subcommand->get_name())),
                        completions);
  }
  for (const CLI::Option* option : command.get_options()) {
    if (option->get_group() != kHiddenGroup && !option->get_lnames().empty())
      candidates.push_back("--" + option->get_lnames().front());
  }
  completions.push_back({command_path, candidates});
}

class CommandLine {
 public:
  /// `error_reporter` must outlive this object.
  explicit CommandLine(ErrorReporter& error_reporter) : error_reporter_(&error_reporter) {
    app_.set_version_flag("--version", format_build_info);
    app_.require_subcommand(1);
    app_.footer("Exit codes: 0 success, 1 failure, 2 invalid input, 130 interrupted (resumable).");
    add_run_commands();
    add_query_commands();
    add_report_commands();
    add_data_commands();
    add_model_commands();
    add_completion_command();
  }

  /// Returns the exit code.
  int execute_command(int argc, char** argv) {
    StringList command_names;
    for (const CLI::App* command : app_.get_subcommands(nullptr))
      command_names.push_back(command->get_name());
    if (argc > 1 && argv[1][0] != '-' && !contains(command_names, argv[1])) {
      throw InputError(std::string("lehr: unknown command '") + argv[1] + "'" +
                       format_suggestion(argv[1], command_names));
    }
    try {
      if (argc == 1) throw CLI::CallForHelp();
      app_.parse(argc, argv);
    } catch (const CLI::Success& request) {  // --help or --version.
      app_.exit(request);
      flush_stdout();
      return argc > 1 ? kExitSuccess : kExitInvalidInput;
    } catch (const CLI::ParseError& error) {
      throw UsageError(error.what());
    }
    flush_stdout();
    return exit_code_;
  }

 private:
  void add_import_command() {
    CLI::App* command = app_.add_subcommand(
        "import", "Convert an Optuna study into a study that lehr.tune continues");
    command->add_option("STORAGE", storage_, "Database URL, SQLite file or journal file")
        ->type_name("")
        ->required();
    command
        ->add_option("--study", source_study_name_,
                     "Name of the Optuna study, if STORAGE has several")
        ->type_name("NAME");
    command->add_option("--out", output_path_, "New study directory (default: runs/NAME)")
        ->type_name("DIR");
    // CLI11 would print a surplus argument, which can be a URL with a password.
    command->allow_extras()->callback([this, command] {
      if (command->remaining_size() > 0)
        throw UsageError("import: expected only STORAGE, --study NAME and --out DIR");
      execute_import(storage_, source_study_name_, output_path_);
    });
  }

  void add_run_commands() {
    CLI::App* run = app_.add_subcommand("run", "Run a study, or resume it if its directory exists");
    // Declared first, because CLI11 processes the options in this order and they can throw.
    run->add_option_function<int>("--error-fd",
                                  [this](int fd) { error_reporter_->set_error_fd(fd); })
        ->group(kHiddenGroup);
    add_study_file_options(run);
    run->add_option("--out", output_path_, "Study directory (default: runs/NAME)")
        ->type_name("DIR");
    add_same_program_flag(run);
    run->add_flag_callback("--with-parent", [] { prctl(PR_SET_PDEATHSIG, SIGTERM); })
        ->group(kHiddenGroup);
    run->callback([this] { exit_code_ = execute_run(study_file_, output_path_, overrides_); });

    CLI::App* resume =
        add_study_command("resume", "Resume an interrupted study, or extend its budget");
    add_budget_options(resume);
    add_same_program_flag(resume);
    resume->callback([this] { exit_code_ = execute_resume(study_directory_, overrides_); });

    add_import_command();

    CLI::App* branch =
        add_study_command("branch", "Start a new study from the best trials of another");
    add_study_file_options(branch)->required(false)->description(
        "New study file (default: the stored study, with the current program and data)");
    branch->add_option("--out", output_path_, "New study directory (default: DIR-2)")
        ->type_name("NEW");
    branch->callback([this] {
      exit_code_ = execute_branch(study_directory_, study_file_, output_path_, overrides_);
    });

    CLI::App* rerun =
        add_study_command("rerun", "Run one trial again, without modifying the study");
    add_trial_argument(rerun);
    add_format_option(rerun);
    rerun->callback(
        [this] { exit_code_ = execute_rerun(study_directory_, trial_number_, get_format()); });

    app_.add_subcommand("ask-tell")->group(kHiddenGroup)->callback(execute_ask_tell);

    CLI::App* check = app_.add_subcommand(
        "check", "Validate a study file and its recordings, without running trials");
    add_study_file_options(check);
    check->callback([this] { execute_check(study_file_, overrides_); });
  }

  void add_query_commands() {
    add_reader_command("status", "Show a study's state and progress",
                       [this](StudyReader& reader) { print_status(reader, get_format()); });

    CLI::App* best = add_study_command("best", "Show the selected trial, or the best trial so far");
    best->add_option("--format", format_name_,
                     "Output format (default: table); yaml is a study file with fixed parameters")
        ->type_name("")
        ->check(CLI::IsMember({"table", "json", "csv", "yaml"}));
    best->callback([this] {
      StudyReader reader(study_directory_);
      const bool has_best_trial =
          format_name_ == "yaml" ? print_fixed_study(reader) : print_best(reader, get_format());
      if (!has_best_trial) throw std::runtime_error("no trial has completed");
    });

    CLI::App* trials = add_reader_command("trials", "List the trials", [this](StudyReader& reader) {
      print_trials(reader, trial_query_, columns_, get_format());
    });
    trials
        ->add_option("--columns", columns_,
                     "Comma-separated parameters, metrics and other columns to print")
        ->type_name("NAMES")
        ->delimiter(',')
        ->allow_extra_args(false);
    trials->add_option("--where", trial_query_.where, "SQL condition, such as \"epochs > 10\"")
        ->type_name("EXPRESSION");
    trials
        ->add_option("--sort", trial_query_.sort_key,
                     "Parameter or metric to sort by; an objective sorts best first")
        ->type_name("NAME");
    trials
        ->add_option("--top", trial_query_.max_count,
                     "Print only the first N trials; without --sort, the best N")
        ->type_name("N")
        ->check(CLI::Range(1, INT_MAX).description(""));
    trials->add_flag("--front", trial_query_.is_pareto_only, "Print only the Pareto front");

    add_trial_argument(add_reader_command(
        "show", "Show one trial's parameters, steps and log",
        [this](StudyReader& reader) { print_trial(reader, trial_number_, get_format()); }));

    add_reader_command(
        "query", "Run a read-only SQL query on a study's database",
        [this](StudyReader& reader) { print_table(reader.run_user_query(sql_), get_format()); })
        ->add_option("SQL", sql_, "Statement, such as \"SELECT number, value FROM trials\"")
        ->type_name("")
        ->required();
  }

  void add_report_commands() {
    CLI::App* compare =
        app_.add_subcommand("compare", "Compare studies by trial count and by running time");
    compare->add_option("DIR", compared_directories_, "Study directories")
        ->type_name("")
        ->required();
    add_format_option(compare);
    compare->callback([this] { execute_compare(compared_directories_, get_format()); });

    CLI::App* report = add_study_command("report", "Write a study's report as one HTML file");
    add_no_logs_flag(report);
    report->add_option("--out", output_path_, "Output file (default: DIR/report.html)")
        ->type_name("FILE");
    report->callback([this] { execute_report(study_directory_, output_path_, !omit_logs_); });

    CLI::App* serve = add_study_command("serve", "Serve a live report on localhost");
    add_no_logs_flag(serve);
    serve->add_option("--port", port_, "TCP port (default: 8470, or any free port if it is in use)")
        ->type_name("N")
        ->check(CLI::Range(0, 65535).description(""));
    serve->callback([this] { execute_serve(study_directory_, port_, !omit_logs_); });
  }

  void add_data_commands() {
    CLI::App* init = app_.add_subcommand(
        "init", "Write recordings.csv and study.yaml for a directory of recordings");
    init->add_option("DIR", data_path_,
                     "Directory of recordings; labels are inferred from directory or file names")
        ->type_name("")
        ->required();
    add_signal_options(init);
    add_rpm_option(init);
    init->callback([this] { execute_init(data_path_, recording_options_); });

    CLI::App* data = app_.add_subcommand("data", "Inspect recordings, or download a public dataset")
                         ->require_subcommand(1);
    CLI::App* inspect = data->add_subcommand(
        "inspect", "Show channels, sample rates, lengths, levels, classes and window counts");
    inspect->add_option("PATH", data_path_, "Study file, recordings.csv, directory or recording")
        ->type_name("")
        ->required();
    add_signal_options(inspect);
    add_format_option(inspect);
    inspect->callback(
        [this] { execute_data_inspect(data_path_, recording_options_, get_format()); });

    CLI::App* fetch =
        data->add_subcommand("fetch", "Download a public dataset and write its recording tables");
    fetch->add_option("NAME", dataset_name_, "Dataset name")
        ->type_name("")
        ->required()
        ->check(CLI::IsMember({"cwru"}));
    fetch->add_option("--out", output_path_, "Output directory (default: data/NAME)")
        ->type_name("DIR");
    fetch->add_option("--from", base_url_, "Base URL of a mirror")->type_name("URL");
    fetch->callback([this] {
      exit_code_ = execute_data_fetch(output_path_.empty() ? "data/" + dataset_name_ : output_path_,
                                      base_url_);
    });
  }

  void add_model_commands() {
    CLI::App* predict = add_model_command("predict", "Classify recordings with a study's model");
    predict
        ->add_option("FILE", prediction_inputs_.paths,
                     "Recordings, directories of recordings, or - for standard input")
        ->type_name("");
    predict
        ->add_option("--table", prediction_inputs_.table_path,
                     "Classify the recordings that this recordings.csv lists")
        ->type_name("FILE");
    add_signal_options(predict);
    predict->add_flag("--windows", is_per_window_,
                      "Print one row for each window, as soon as it is complete");
    predict->add_flag("--wav", prediction_inputs_.is_stdin_wav,
                      "Read standard input as WAV instead of text");
    add_format_option(predict);
    predict->callback([this] {
      exit_code_ = execute_predict(model_path_, prediction_inputs_, recording_options_,
                                   is_per_window_, get_format());
    });

    CLI::App* export_command = add_model_command(
        "export", "Export a study's model, including its feature extraction, as ONNX");
    export_command->add_option("--onnx", output_path_, "Output file")
        ->type_name("FILE")
        ->required();
    export_command->callback(
        [this] { execute_export(model_path_, output_path_, recording_options_); });
  }

  void add_completion_command() {
    CLI::App* completion = app_.add_subcommand("completion", "Print a shell completion script");
    completion->add_option("SHELL", shell_)
        ->type_name("")
        ->required()
        ->check(CLI::IsMember({"bash", "zsh", "fish"}));
    completion->callback([this] {
      std::vector<CommandCompletion> completions;
      collect_completions(app_, "", completions);
      print_line(make_completion_script(shell_, completions));
    });
  }

  /// Adds a subcommand whose first argument is a study directory.
  CLI::App* add_study_command(const std::string& name, const std::string& help) {
    CLI::App* command = app_.add_subcommand(name, help);
    command->add_option("DIR", study_directory_, "Study directory")->type_name("")->required();
    return command;
  }

  /// Adds a study subcommand that has `--format` and only reads the database.
  CLI::App* add_reader_command(const std::string& name, const std::string& help,
                               std::function<void(StudyReader&)> print_result) {
    CLI::App* command = add_study_command(name, help);
    add_format_option(command);
    return command->callback([this, print_result = std::move(print_result)] {
      StudyReader reader(study_directory_);
      print_result(reader);
    });
  }

  /// Adds a subcommand whose first argument is a model.
  CLI::App* add_model_command(const std::string& name, const std::string& help) {
    CLI::App* command = app_.add_subcommand(name, help);
    command->add_option("MODEL", model_path_, "Study directory or model file")
        ->type_name("")
        ->required();
    add_rpm_option(command);
    command
        ->add_option("--fault-orders", recording_options_.fault_orders,
                     "Bearing fault orders, for a model that uses them")
        ->type_name("BPFO,BPFI[,BSF]");
    return command;
  }

  /// Returns the STUDY argument.
  CLI::Option* add_study_file_options(CLI::App* command) {
    add_budget_options(command);
    command->add_option("--seed", overrides_.seed, "Random seed of the study")->type_name("N");
    command
        ->add_option("--set", overrides_.assignments,
                     "Override one value, as in trainer.epochs=5; can be repeated")
        ->type_name("KEY.PATH=VALUE")
        ->allow_extra_args(false);
    return command->add_option("STUDY", study_file_, "YAML study file, or - for standard input")
        ->type_name("")
        ->required();
  }

  void add_budget_options(CLI::App* command) {
    command->add_option("--trials", overrides_.trials, "Total trial budget")->type_name("N");
    command->add_option("--time", overrides_.time, "Total time budget, such as 90s, 10m or 1h30m")
        ->type_name("T");
    command->add_option("--workers", overrides_.workers, "Number of concurrent trials")
        ->type_name("N");
  }

  void add_same_program_flag(CLI::App* command) {
    command->add_flag("--same-program", overrides_.is_same_program,
                      "Resume although the program has been modified");
  }

  void add_signal_options(CLI::App* command) {
    command
        ->add_option("--sample-rate", recording_options_.sample_rate,
                     "Sample rate, for files that do not store one")
        ->type_name("HZ")
        ->check(make_range_validator(0.01, 1e9));
    command
        ->add_option("--channels", recording_options_.channels,
                     "Channel names or column numbers, joined by +")
        ->type_name("C");
  }

  void add_rpm_option(CLI::App* command) {
    command->add_option("--rpm", recording_options_.rpm, "Shaft speed in rpm")
        ->type_name("N")
        ->check(make_range_validator(0.01, 1e6));
  }

  void add_format_option(CLI::App* command) {
    command->add_option("--format", format_name_, "Output format (default: table)")
        ->type_name("")
        ->check(CLI::IsMember(get_format_names()));
  }

  void add_no_logs_flag(CLI::App* command) {
    command->add_flag("--no-logs", omit_logs_, "Omit all program output: logs and error messages");
  }

  void add_trial_argument(CLI::App* command) {
    command->add_option("TRIAL", trial_number_, "Trial number")->type_name("")->required();
  }

  OutputFormat get_format() const {
    return static_cast<OutputFormat>(Field(Json(format_name_)).as_enum_index(get_format_names()));
  }

  CLI::App app_{"Tunes hyperparameters by simulated annealing.", "lehr"};
  ErrorReporter* error_reporter_;
  int exit_code_ = kExitSuccess;

  // Parsed arguments. Subcommands can share them, because exactly one runs.
  std::string study_file_;
  std::string study_directory_;
  StringList compared_directories_;
  std::string data_path_;
  std::string model_path_;
  std::string output_path_;
  std::string format_name_ = "table";
  StudyOverrides overrides_;
  std::string storage_;
  std::string source_study_name_;
  int trial_number_ = 0;
  TrialQuery trial_query_;
  StringList columns_;
  std::string sql_;
  std::optional<int> port_;
  bool omit_logs_ = false;
  RecordingOptions recording_options_;
  PredictionInputs prediction_inputs_;
  bool is_per_window_ = false;
  std::string dataset_name_;
  std::string base_url_ = kCwruBaseUrl;
  std::string shell_;
};

}  // namespace
}  // namespace lehr

int main(int argc, char** argv) try {
  lehr::enable_write_errors();
  lehr::ErrorReporter error_reporter;
  try {
    return lehr::CommandLine(error_reporter).execute_command(argc, argv);
  } catch (const std::exception& error) {
    return error_reporter.report_error(error);
  }
} catch (const std::exception&) {
  return lehr::kExitFailure;  // The error could not be reported.
}
