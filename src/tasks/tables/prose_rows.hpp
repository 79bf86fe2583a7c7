#pragma once

#include "tasks/tables/rows.hpp"

namespace levin::tasks {

/// The rows of a table to classify, whose columns no model knows; or those of a list of texts. Unless
/// `format` names the columns, all that have names such as "subject" and "body" are read.
TextRows rows_of_prose(const std::filesystem::path& table, const TableFormat& format);

}  // namespace levin::tasks
