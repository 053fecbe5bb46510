// An SQLite connection to a study database: opening, schema migration, and statements whose
// parameters and results are JSON values.
#pragma once

#include <SQLiteCpp/SQLiteCpp.h>

#include <functional>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "base/files.h"
#include "base/json.h"

namespace lehr {

struct ResultTable {
  std::vector<std::string> columns;
  std::vector<Json> rows;  ///< Each row is an array with one value per column.
};

/// The files of a running study were deleted, replaced or truncated, so it cannot store results.
class StorageLostError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Every method throws InputError if the file is corrupt, and std::runtime_error on an I/O error.
class Database {
 public:
  enum class Access : std::uint8_t { read, write };

  /// Access::write creates the file if needed. An empty `file` opens an in-memory database. Throws
  /// InputError, without modifying the file, if it is not a lehr database, is truncated or has a
  /// newer schema. With Access::read, an account other than the file's owner creates no -wal or
  /// -shm file.
  Database(const fs::path& file, Access access);

  /// False for a file in which no transaction was ever committed.
  bool has_schema() const { return schema_version_ > 0; }
  bool has_current_schema() const;
  /// Creates the schema, or upgrades it from any earlier version.
  void migrate();
  /// Reads the whole file to detect corruption.
  void check_integrity();

  /// Without a write-ahead log, an open reader blocks every commit.
  bool is_wal_enabled();
  /// Whether the file is read without locks, so that a runner that starts now could modify it.
  bool is_unlocked() const;
  /// Closes the file and continues with an in-memory copy of it.
  void move_to_memory();
  /// Copies the committed contents into `file`, even if the database's own file has been deleted.
  void save_copy(const fs::path& file);
  /// Rolls back any transaction, and leaves the write-ahead log unchanged when the database closes.
  void abandon_file();

  /// Sets whether later commits are synced to disk. Must not be called inside a transaction.
  void set_synchronous(bool is_synchronous);
  /// Returns false if a reader blocks the commit; the transaction then stays open.
  bool try_commit();

  /// Runs one or more statements that return no rows.
  void execute_script(const std::string& sql);
  /// Runs one statement, which is cached in prepared form. Arrays and objects in `parameters` are
  /// bound as JSON text.
  ResultTable run_statement(const std::string& sql, const std::vector<Json>& parameters = {});
  /// Streams the result of one statement without holding it in memory.
  void for_each_row(const std::string& sql, const std::function<void(Json row)>& on_row);
  /// Runs SQL supplied by a user. Throws InputError unless it is one valid, read-only statement.
  /// Text in double quotes is always an identifier.
  ResultTable run_user_query(const std::string& sql);

 private:
  [[noreturn]] static void throw_error(const fs::path& file, const SQLite::Exception& error);

  fs::path file_;
  SQLite::Database connection_;
  std::map<std::string, SQLite::Statement> prepared_statements_;
  int schema_version_ = 0;
};

}  // namespace lehr
