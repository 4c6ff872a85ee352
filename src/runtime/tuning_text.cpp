#include "runtime/tuning_text.hpp"

#include <algorithm>
#include <optional>

#include "runtime/cache_entry.hpp"
#include "runtime/message.hpp"

namespace tilery::detail {
namespace {

constexpr std::string_view heading = "tilery tuning 1";
// After a backslash, each letter stands for the character at its position.
constexpr std::string_view escape_letters = "tnr\\";
constexpr std::string_view escaped_characters = "\t\n\r\\";

std::string escape(std::string_view field) {
  std::string text;
  for (const char c : field) {
    const std::size_t which = escaped_characters.find(c);
    if (which != std::string_view::npos) text += '\\';
    text += which != std::string_view::npos ? escape_letters[which] : c;
  }
  return text;
}

std::string unescape(std::string_view text) {
  std::string field;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const bool opens = text[i] == '\\' && i + 1 < text.size();
    const std::size_t which = opens ? escape_letters.find(text[i + 1]) : std::string_view::npos;
    field += which != std::string_view::npos ? (++i, escaped_characters[which]) : text[i];
  }
  return field;
}

std::string key_fields(const TuningKey& key) {
  return join(escape(key.device), "\t", escape(key.name), "\t", hexadecimal(key.signature), "\t");
}

/// The text after the heading, or nothing if there is no such heading. An editor may have put a
/// byte-order mark before it, and a spreadsheet empty fields after it.
std::optional<std::string_view> body_of(std::string_view text) {
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  if (heading.starts_with(text)) return "";
  if (!text.starts_with(heading)) return std::nullopt;
  const std::size_t end = text.find_first_not_of("\t\r ", heading.size());
  if (end == text.npos) return "";
  return text[end] == '\n' ? std::optional(text.substr(end + 1)) : std::nullopt;
}

/// The lines after the heading, without their LF or CRLF. A last line with neither was cut short.
std::vector<std::string_view> whole_lines(std::string_view text) {
  std::vector<std::string_view> lines;
  text = body_of(text).value_or("");
  while (const std::size_t length = text.find('\n') + 1) {
    const std::string_view line = text.substr(0, length);
    lines.push_back(line.substr(0, line.find_last_not_of("\r\n") + 1));
    text.remove_prefix(length);
  }
  return lines;
}

}  // namespace

bool is_known_tuning_format(std::string_view text) { return body_of(text).has_value(); }

std::vector<std::string> find_winners(std::string_view text, const TuningKey& key) {
  const std::string start = key_fields(key);
  std::vector<std::string> winners;
  for (std::string_view line : whole_lines(text)) {
    if (!line.starts_with(start)) continue;
    line.remove_prefix(start.size());
    winners.push_back(unescape(line.substr(0, line.find('\t'))));
  }
  return winners;
}

std::string add_winner(std::string_view text, const TuningKey& key, std::string_view winner) {
  const std::string added = join(key_fields(key), escape(winner));
  std::vector<std::string_view> lines = whole_lines(text);
  if (std::ranges::find(lines, added) == lines.end()) lines.emplace_back(added);
  std::string result = join(heading, "\n");
  const std::size_t dropped = lines.size() - std::min(lines.size(), most_tuning_results);
  for (std::size_t i = dropped; i < lines.size(); ++i) result.append(lines[i]) += '\n';
  return result;
}

std::size_t count_tuning_results(std::string_view text) { return whole_lines(text).size(); }

}  // namespace tilery::detail
