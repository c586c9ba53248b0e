#include "tests/passes/listing.h"

#include <nlohmann/json.hpp>

#include "runtime/core/text.h"
#include "runtime/request/request.h"

namespace kiln::test {
namespace {

/// A bare word is a string.
nlohmann::json json_or_word(const std::string& text) {
  return nlohmann::json::accept(text) ? nlohmann::json::parse(text) : nlohmann::json(text);
}

/// The `key=value` pairs among some words, which it takes out.
nlohmann::json take_settings(std::vector<std::string>& words) {
  auto settings = nlohmann::json::object();
  std::erase_if(words, [&](const std::string& word) {
    const std::size_t equals = word.find('=');
    if (equals == std::string::npos || word == "=") return false;
    settings[word.substr(0, equals)] = json_or_word(word.substr(equals + 1));
    return true;
  });
  return settings;
}

/// A list in square brackets stays in one word.
std::vector<std::string> words_of_line(std::string line) {
  bool in_list = false;
  std::erase_if(line, [&](char letter) {
    in_list = letter == '[' || (in_list && letter != ']');
    return in_list && letter == ' ';
  });
  for (char& letter : line) {
    in_list = letter == '[' || (in_list && letter != ']');
    if (!in_list && letter == ',') letter = ' ';
  }
  return split(line, " ()");
}

void add_line(const std::string& line, nlohmann::json& request) {
  std::vector<std::string> words = words_of_line(line);
  nlohmann::json settings = take_settings(words);
  if (words.front() == "return") {
    for (const std::string& name : std::span(words).subspan(1)) {
      settings["name"] = name;
      request["outputs"].push_back(settings);
    }
    return;
  }
  const auto equals = std::ranges::find(words, "=");
  const std::vector names(words.begin(), equals);
  const std::string& what = equals[1];
  if (const std::size_t shape = what.find('['); shape != std::string::npos) {
    settings["dtype"] = what.substr(0, shape);
    settings["shape"] = json_or_word(what.substr(shape));
    for (const std::string& name : names) request["inputs"][name] = settings;
    return;
  }
  auto operands = nlohmann::json::array();
  std::transform(equals + 2, words.end(), std::back_inserter(operands), json_or_word);
  request["ops"].push_back(
      {{"op", what}, {"inputs", operands}, {"attrs", settings}, {"outputs", names}});
}

passes::Executable run_passes(const ir::Program& program, const passes::Tunings& tunings,
                              passes::Variant variant, passes::Inspection& inspection) {
  inspection.verifies = true;
  const Target& target = nominal_target();
  passes::Tasks tasks = passes::plan_tasks(program, target, inspection);
  tasks = passes::merge_tasks(program, std::move(tasks), target, tunings, inspection);
  return passes::plan_kernels(program, std::move(tasks), target, variant, tunings, inspection);
}

}  // namespace

ir::Program lowered(std::string_view listing) {
  nlohmann::json json;
  for (const std::string& line : split(unindented(listing), "\n")) add_line(line, json);
  return lower(request::read_request(request::Field::parse(json.dump()), {}, ops::usual_wave_size)
                   .computation);
}

const Target& nominal_target() {
  static const Target target = Target::parse("sm_90");
  return target;
}

std::string text_after(std::string_view pass, const ir::Program& program) {
  passes::Inspection inspection{.after = pass};
  run_passes(program, {}, passes::Variant::exact, inspection);
  return inspection.text;
}

passes::Executable planned(std::string_view listing, const passes::Tunings& tunings,
                           passes::Variant variant) {
  passes::Inspection inspection;
  return run_passes(lowered(listing), tunings, variant, inspection);
}

std::string unindented(std::string_view text) {
  std::string lines;
  std::size_t margin = std::string::npos;
  for (const std::string& line : split(text, "\n")) {
    const std::size_t indent = line.find_first_not_of(' ');
    if (indent == std::string::npos) continue;
    if (lines.empty()) margin = indent;
    lines += line.substr(std::min(margin, indent)) + "\n";
  }
  return lines;
}

void expect_after(std::string_view pass, std::string_view listing, std::string_view expected) {
  EXPECT_EQ(text_after(pass, lowered(listing)), unindented(expected))
      << "after " << pass << ", of\n"
      << unindented(listing);
}

std::string repeated(int count, std::string_view line) {
  std::string lines;
  for (int i = 1; i <= count; ++i) lines += fmt::format(fmt::runtime(line), i - 1, i) + "\n";
  return lines;
}

std::size_t occurrences(std::string_view part, std::string_view text) {
  std::size_t count = 0;
  for (std::size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + 1))
    ++count;
  return count;
}

passes::Schedule schedule_of(std::size_t first_temporary, Dims temporaries,
                             std::vector<passes::Step> steps) {
  passes::Schedule schedule{{}, std::move(steps), first_temporary, std::move(temporaries)};
  std::vector<Source>& sources = schedule.kernels.sources;
  for (passes::Step& step : schedule.steps) {
    step.dispatches.emplace_back().source = sources.size();
    sources.push_back({.kernels = {std::string(1, static_cast<char>('a' + sources.size()))}});
  }
  return schedule;
}

}  // namespace kiln::test
