#include "studies/store/database.h"

#include <SQLiteCpp/Backup.h>
#include <fmt/format.h>
#include <linux/magic.h>
#include <sqlite3.h>
#include <sys/vfs.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "base/error.h"
#include "base/text.h"
#include "studies/store/database_files.h"
#include "studies/store/schema.h"

namespace lehr {
namespace {

constexpr int kApplicationId = 0x6c656872;  // "lehr"
constexpr int kSchemaVersion = kSchemaSteps.size();
constexpr int kBusyTimeoutMs = 60'000;
constexpr int kCommitBusyTimeoutMs = 5;

/// A write-ahead log needs shared memory, which only a local file system provides.
bool can_use_wal(const fs::path& file) {
  const char* journal_mode = std::getenv("LEHR_JOURNAL");
  if (journal_mode != nullptr && std::string_view(journal_mode) == "rollback") return false;
  constexpr std::uint32_t kZfsMagic = 0x2fc12fc1;
  constexpr auto kLocalFileSystems = std::to_array<std::uint32_t>(
      {EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC, F2FS_SUPER_MAGIC, TMPFS_MAGIC,
       OVERLAYFS_SUPER_MAGIC, kZfsMagic});
  struct statfs file_system{};
  return statfs(file.c_str(), &file_system) == 0 &&
         std::ranges::count(kLocalFileSystems, static_cast<std::uint32_t>(file_system.f_type)) > 0;
}

SQLite::Database open_read_only(const fs::path& file, std::string_view uri_parameters) {
  std::string uri = "file:";
  for (const unsigned char c : file.string()) uri += fmt::format("%{:02x}", c);
  return {fmt::format("{}?{}", uri, uri_parameters), SQLite::OPEN_READONLY | SQLite::OPEN_URI,
          kBusyTimeoutMs};
}

/// Reads the file's header directly, since any statement would create the write-ahead log.
bool has_wal_header(const SQLite::Database& connection) {
  constexpr int kWriteVersionOffset = 18;
  sqlite3_file* file = nullptr;
  sqlite3_file_control(connection.getHandle(), "main", SQLITE_FCNTL_FILE_POINTER,
                       static_cast<void*>(&file));
  char version = 0;
  file->pMethods->xRead(file, &version, 1, kWriteVersionOffset);
  return version == 2;
}

/// Opens `file` for reading without creating its -wal or -shm file.
SQLite::Database open_without_wal_files(const fs::path& file) {
  SQLite::Database connection = open_read_only(file, "readonly_shm=1");
  if (!has_wal_header(connection)) return connection;
  // A runner that has the database open keeps both files.
  if (!fs::exists(get_wal_path(file))) return open_read_only(file, "immutable=1");
  if (fs::exists(get_wal_index_path(file))) return connection;
  // In exclusive locking mode, SQLite builds the log's index in memory.
  connection = open_read_only(file, "vfs=unix-none");
  sqlite3_db_config(connection.getHandle(), SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr);
  connection.exec("PRAGMA locking_mode = EXCLUSIVE");
  return connection;
}

SQLite::Database open_connection(const fs::path& file, Database::Access mode) {
  if (file.empty()) return {":memory:", SQLite::OPEN_READWRITE};
  check_orphaned_wal(file);
  if (mode == Database::Access::write) {
    reclaim_wal_files(file);
    return {file.string(), SQLite::OPEN_READWRITE | SQLite::OPEN_CREATE, kBusyTimeoutMs};
  }
  // Only a writable connection can roll back the journal that a crash left behind.
  if (fs::exists(file.string() + "-journal"))
    return {file.string(), SQLite::OPEN_READWRITE, kBusyTimeoutMs};
  if (!can_create_wal_files(file)) return open_without_wal_files(file);
  return {file.string(), SQLite::OPEN_READONLY, kBusyTimeoutMs};
}

void bind_parameter(SQLite::Statement& statement, int index, const Json& value) {
  if (value.is_null()) {
    statement.bind(index);
  } else if (value.is_boolean()) {
    statement.bind(index, value.get<bool>() ? 1 : 0);
  } else if (value.is_number_integer()) {
    statement.bind(index, value.get<std::int64_t>());
  } else if (value.is_number()) {
    statement.bind(index, value.get<double>());
  } else {
    statement.bind(index, to_display_string(value));
  }
}

Json to_json(const SQLite::Column& column) {
  if (column.isNull()) return {};
  if (column.isInteger()) return column.getInt64();
  if (column.isFloat()) return column.getDouble();
  return column.getString();
}

void step_through_rows(SQLite::Statement& statement, const std::function<void(Json)>& on_row) {
  const int column_count = statement.getColumnCount();
  while (statement.executeStep()) {
    Json::array_t row;
    row.reserve(column_count);
    for (int i = 0; i < column_count; ++i) row.push_back(to_json(statement.getColumn(i)));
    on_row(std::move(row));
  }
}

ResultTable fetch_all_rows(SQLite::Statement& statement) {
  ResultTable table;
  for (int i = 0; i < statement.getColumnCount(); ++i)
    table.columns.emplace_back(statement.getColumnName(i));
  step_through_rows(statement, [&](Json row) { table.rows.push_back(std::move(row)); });
  return table;
}

/// An sqlite3_set_authorizer() callback. `name` is a table or a pragma, depending on `action`.
int authorize_read_only(void* /*context*/, int action, const char* name, const char* argument,
                        const char* /*database*/, const char* /*trigger*/) {
  // Table-valued functions such as json_each request this when they connect.
  const bool is_table_function =
      action == SQLITE_UPDATE && std::string_view(name) == "sqlite_master";
  const bool is_read_only_pragma =
      action == SQLITE_PRAGMA &&
      (argument == nullptr || contains({"table_info", "table_xinfo"}, name));
  const bool is_read = action == SQLITE_SELECT || action == SQLITE_READ ||
                       action == SQLITE_FUNCTION || action == SQLITE_RECURSIVE;
  return is_table_function || is_read_only_pragma || is_read ? SQLITE_OK : SQLITE_DENY;
}

/// Whether anything other than comments follows the first statement.
bool has_multiple_statements(sqlite3* connection, const char* sql) {
  int statement_count = 0;
  while (*sql != '\0' && statement_count < 2) {
    sqlite3_stmt* statement = nullptr;
    if (sqlite3_prepare_v2(connection, sql, -1, &statement, &sql) != SQLITE_OK)
      return statement_count > 0;
    if (statement != nullptr) ++statement_count;
    sqlite3_finalize(statement);
  }
  return statement_count > 1;
}

}  // namespace

Database::Database(const fs::path& file, Access access) try
    : file_(file), connection_(open_connection(file, access)) {
  const auto query_integer = [&](const char* sql) { return connection_.execAndGet(sql).getInt(); };
  connection_.exec("BEGIN");  // A runner must not change the page count during the check.
  if (query_integer("SELECT count(*) FROM sqlite_master") > 0) {
    schema_version_ = query_integer("PRAGMA user_version");
    if (query_integer("PRAGMA application_id") != kApplicationId || schema_version_ < 1)
      throw InputError(file.string() + ": not a lehr database");
    check_database_size(file, query_integer("PRAGMA page_count"),
                        query_integer("PRAGMA page_size"));
  }
  connection_.exec("ROLLBACK");
  if (schema_version_ > kSchemaVersion) {
    throw InputError(
        fmt::format("{}: schema version is {}, but this build supports up to {}; use a newer lehr",
                    file.string(), schema_version_, kSchemaVersion));
  }
  if (access == Access::read) return;
  set_synchronous(true);
  const bool is_wal_supported = can_use_wal(file);
  // Enabling WAL writes the first page. An empty file needs no rollback journal and its four syncs.
  if (is_wal_supported && query_integer("PRAGMA page_count") == 0)
    connection_.exec("PRAGMA journal_mode = MEMORY");
  if (!is_wal_supported || connection_.execAndGet("PRAGMA journal_mode = WAL").getString() != "wal")
    connection_.exec("PRAGMA journal_mode = DELETE");
  // A cache spill would block on readers in the middle of a transaction; only a commit may block.
  connection_.exec("PRAGMA cache_spill = OFF");
} catch (const SQLite::Exception& error) {
  throw_error(file, error);
}

void Database::throw_error(const fs::path& file, const SQLite::Exception& error) {
  const int result_code = error.getErrorCode();
  if (result_code == SQLITE_NOTADB)
    throw InputError(file.string() + ": not a lehr database, or the database is corrupt");
  if (result_code == SQLITE_CORRUPT) {
    throw InputError(
        fmt::format("{}: database is corrupt: it is damaged or truncated", file.string()));
  }
  if (error.getExtendedErrorCode() == SQLITE_IOERR_WRITE) {
    throw std::runtime_error(fmt::format(
        "{}: write failed; check the disk, the quota and the file size limit (ulimit -f)",
        file.string()));
  }
  throw std::runtime_error(fmt::format("{}: {}", file.string(), error.what()));
}

bool Database::is_wal_enabled() {
  return run_statement("PRAGMA journal_mode").rows.at(0)[0] == "wal";
}

bool Database::is_unlocked() const {
  const char* name = sqlite3_db_filename(connection_.getHandle(), "main");
  return sqlite3_uri_parameter(name, "immutable") != nullptr ||
         sqlite3_uri_parameter(name, "vfs") != nullptr;
}

bool Database::has_current_schema() const {
  return schema_version_ == kSchemaVersion && connection_.tableExists("env_history");
}

void Database::migrate() try {
  for (; schema_version_ < kSchemaVersion; ++schema_version_)
    connection_.exec(kSchemaSteps.at(schema_version_));
  connection_.exec(fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {}",
                               kApplicationId, kSchemaVersion));
} catch (const SQLite::Exception& error) {
  throw_error(file_, error);
}

void Database::move_to_memory() try {
  SQLite::Database copy(":memory:", SQLite::OPEN_READWRITE);
  if (SQLite::Backup(copy, connection_).executeStep() != SQLITE_DONE)
    throw std::runtime_error(file_.string() + ": database is locked");
  prepared_statements_.clear();
  connection_ = std::move(copy);
} catch (const SQLite::Exception& error) {
  throw_error(file_, error);
}

void Database::save_copy(const fs::path& file) try {
  SQLite::Database copy(file.string(), SQLite::OPEN_READWRITE);
  if (SQLite::Backup(copy, connection_).executeStep() != SQLITE_DONE)
    throw std::runtime_error(file_.string() + ": database is locked");
} catch (const SQLite::Exception& error) {
  throw_error(file, error);
}

void Database::abandon_file() {
  sqlite3_db_config(connection_.getHandle(), SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr);
  connection_.tryExec("ROLLBACK");
}

void Database::check_integrity() {
  const std::string result = run_statement("PRAGMA integrity_check(1)").rows.at(0)[0];
  if (result != "ok")
    throw InputError(fmt::format("{}: database is corrupt: {}", file_.string(), result));
}

void Database::set_synchronous(bool is_synchronous) {
  // With a rollback journal, skipping a sync could also corrupt earlier commits.
  execute_script(is_synchronous || !is_wal_enabled() ? "PRAGMA synchronous = EXTRA"
                                                     : "PRAGMA synchronous = NORMAL");
}

void Database::execute_script(const std::string& sql) try {
  connection_.exec(sql);
} catch (const SQLite::Exception& error) {
  throw_error(file_, error);
}

bool Database::try_commit() try {
  connection_.setBusyTimeout(kCommitBusyTimeoutMs);
  const int result_code = connection_.tryExec("COMMIT");
  connection_.setBusyTimeout(kBusyTimeoutMs);
  if (result_code != SQLITE_BUSY) connection_.check(result_code);
  return result_code == SQLITE_OK;
} catch (const SQLite::Exception& error) {
  throw_error(file_, error);
}

ResultTable Database::run_statement(const std::string& sql,
                                    const std::vector<Json>& parameters) try {
  SQLite::Statement& statement =
      prepared_statements_.try_emplace(sql, connection_, sql).first->second;
  statement.tryReset();
  int index = 0;
  for (const Json& value : parameters) bind_parameter(statement, ++index, value);
  return fetch_all_rows(statement);
} catch (const SQLite::Exception& error) {
  throw_error(file_, error);
}

void Database::for_each_row(const std::string& sql,
                            const std::function<void(Json row)>& on_row) try {
  SQLite::Statement statement(connection_, sql);
  step_through_rows(statement, on_row);
} catch (const SQLite::Exception& error) {
  throw_error(file_, error);
}

ResultTable Database::run_user_query(const std::string& sql) {
  const std::unique_ptr<sqlite3, void (*)(sqlite3*)> authorizer_guard(
      connection_.getHandle(),
      [](sqlite3* handle) { sqlite3_set_authorizer(handle, nullptr, nullptr); });
  sqlite3_set_authorizer(authorizer_guard.get(), authorize_read_only, nullptr);
  // By default, SQLite reads an unknown column in double quotes as a string.
  sqlite3_db_config(authorizer_guard.get(), SQLITE_DBCONFIG_DQS_DML, 0, nullptr);
  if (has_multiple_statements(authorizer_guard.get(), sql.c_str())) {
    throw InputError("the query has multiple SQL statements; expected one statement");
  }
  try {
    SQLite::Statement statement(connection_, sql);
    if (statement.getColumnCount() > 0) return fetch_all_rows(statement);
  } catch (const SQLite::Exception& error) {
    if (error.getErrorCode() == SQLITE_CORRUPT || error.getErrorCode() == SQLITE_IOERR)
      throw_error(file_, error);
    if (error.getErrorCode() != SQLITE_AUTH) {
      throw InputError(fmt::format("the query failed: {}", error.what()));
    }
  }
  throw InputError("queries are read-only; expected a SELECT statement");
}

}  // namespace lehr
