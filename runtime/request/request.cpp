#include "runtime/request/request.h"

#include <algorithm>
#include <functional>
#include <map>

#include "runtime/core/layout.h"
#include "runtime/core/text.h"
#include "runtime/ops/registry.h"
#include "runtime/request/definition.h"
#include "runtime/request/model.h"

namespace kiln::request {
namespace {

bool takes_text(const Computation::Step& step, std::string_view attribute) {
  return std::ranges::any_of(step.row()->attributes, [&](const ops::AttributeRule& rule) {
    return rule.name == attribute &&
           (rule.type == ops::Type::word || rule.type == ops::Type::dtype ||
            rule.type == ops::Type::text);
  });
}

/// Attention that is spelled out has two products. No other kernel looks at a constant's value.
bool may_spell_attention(const Computation& computation) {
  return std::ranges::count(computation.steps, ops::Group::contractions,
                            [](const Computation::Step& step) { return step.row()->group; }) >= 2;
}

/// What the names of users' operators mean in one request, whatever other threads define meanwhile.
class UsersRows {
 public:
  UsersRows(const std::optional<Field>& define, const std::filesystem::path& folder, Form form) {
    if (!define) return;
    for (const ops::SharedOperator& row : read_definitions(
             *define, folder,
             form == Form::record ? SourceText::stands_alone : SourceText::is_in_folder)) {
      rows_[row->name] = row;
      if (form == Form::request) ops::registry().define(row);
    }
  }

  /// Null for any other name.
  ops::SharedOperator find(const std::string& name) {
    ops::SharedOperator& row = rows_[name];
    return row ? row : row = ops::registry().find_users(name);
  }

 private:
  std::map<std::string, ops::SharedOperator> rows_;
};

Computation::Step read_step(const Field& op, const LengthReader& lengths, UsersRows& known) {
  Computation::Step step{op.at("op").text(), {}, {}};
  step.users_row = known.find(step.op);
  const auto attributes = op.find("attrs");
  if (!attributes) return step;
  for (const auto& [name, value] : attributes->members()) {
    if (value.is_null()) continue;
    Attribute& attribute = step.attributes[name];
    if (value.is_array()) {
      attribute = lengths.integers(value);
    } else if (lengths.names_any(value) && !takes_text(step, name)) {
      attribute = lengths.integer(value);
    } else if (value.is_text() && !value.is_number()) {
      attribute = value.text();
    } else {
      attribute = value.number();
    }
  }
  return step;
}

class RequestReader {
 public:
  RequestReader(const Field& root, std::filesystem::path folder, Form form)
      : folder_(std::move(folder)),
        lengths_(root.find("lengths"), request_.computation.expressions),
        users_rows_(root.find("define"), folder_, form) {
    request_.computation.lengths = lengths_.ranges();
    request_.computation.names_lengths = !lengths_.is_empty();
  }

  Request read(const Field& root, int wave_size) {
    const bool several = root.find("ops").has_value();
    if (several && root.find("op")) root.reject("give op or ops, not both");
    if (!several)
      root.allow_keys(
          {"id", "op", "ops", "inputs", "attrs", "outputs", "tuning", "lengths", "define"});
    std::vector<std::string_view> keys = {"id",     "ops",     "inputs", "outputs",
                                          "tuning", "lengths", "define"};
    if (root.find("format")) keys.insert(keys.end(), {"format", "version"});
    if (several) root.allow_keys(keys);
    if (const auto tuning = root.find("tuning")) request_.computation.tuning = read_tuning(*tuning);
    const std::vector<Field> outputs = items_of(root, "outputs", limits::tensors);
    several ? read_several(root, outputs) : read_one(root);

    const ir::Program program = has_ranges() ? lower(request_.computation.at_longest(), wave_size)
                                             : lower(request_.computation, wave_size);
    request_.computation.outputs.assign(program.callers_outputs().begin(),
                                        program.callers_outputs().end());
    const std::size_t count = request_.computation.outputs.size() - request_.updated.size();
    for (std::size_t i = 0; i < request_.updated.size(); ++i)
      update_in_place(request_.inputs[request_.updated[i]],
                      request_.computation.outputs[count + i]);
    if (!outputs.empty() && outputs.size() != count)
      root.at("outputs").reject("it lists {}, and the operator has {}", outputs.size(), count);
    for (std::size_t i = request_.outputs.size(); i < count; ++i)
      request_.outputs.push_back({fmt::format("out{}", i)});
    for (std::size_t i = 0; i < outputs.size(); ++i)
      read_output(outputs[i], request_.outputs[i], request_.computation.outputs[i]);
    request_.computation.updates_freely = !request_.updated.empty() || root.find("format");
    for (const ir::CountedOutput& counted : program.counted) {
      if (counted.output >= count) root.reject("the length of its state depends on the data");
      Output& output = request_.outputs[counted.output];
      output.is_counted = true;
      if (output.in_place || !is_row_major(request_.computation.outputs[counted.output]))
        outputs[counted.output].reject(
            "its length depends on the data, so it can have no layout; give the attribute '{}'",
            counted.attribute);
    }
    for (std::size_t i = 0; i < count && has_ranges(); ++i) {
      TensorSpec& spec = request_.computation.outputs[i];
      if (const auto input = request_.outputs[i].in_place) {
        spec = std::get<TensorSpec>(request_.computation.inputs[*input]);
      } else if (outputs.empty()) {
        spec.strides.clear();
      } else {
        spec = with_markers(outputs[i], lengths_, spec);
      }
    }
    return std::move(request_);
  }

 private:
  bool has_ranges() const { return !lengths_.ranges().empty(); }

  Input read_input(const Field& field, const std::string& name = {}) const {
    return InputReader{lengths_, folder_, *request_.files}.read(field, name);
  }

  std::size_t add_input(const Field& field, Input input) {
    OperandSpec spec = input.spec;
    if (auto* tensor = std::get_if<TensorSpec>(&spec); tensor != nullptr && has_ranges()) {
      *tensor = with_markers(field, lengths_, *tensor);
      const auto is_marker = std::bind_front(&Computation::is_marker, &request_.computation);
      if ((input.is_constant || input.is_state) &&
          (std::ranges::any_of(tensor->shape, is_marker) ||
           std::ranges::any_of(tensor->strides, is_marker)))
        field.reject(
            "it lasts from one run to the next, so it cannot depend on a range of lengths");
    }
    request_.inputs.push_back(std::move(input));
    request_.computation.inputs.push_back(std::move(spec));
    return request_.inputs.size() - 1;
  }

  /// Two that name the same tensor of a file are one input.
  std::size_t add_constant(const Field& field, const std::string& name = {}) {
    Input input = read_input(field, name);
    input.is_constant = true;
    if (const auto* stored = std::get_if<StoredTensor>(&input.values)) {
      const auto [known, is_new] = stored_.emplace(*stored, request_.inputs.size());
      if (!is_new && std::get<TensorSpec>(request_.inputs[known->second].spec) ==
                         std::get<TensorSpec>(input.spec))
        return known->second;
    }
    ++request_.computation.frozen;
    return add_input(field, std::move(input));
  }

  void read_one(const Field& root) {
    Computation::Step step = read_step(root, lengths_, users_rows_);
    for (const Field& field : items_of(root, "inputs")) {
      Input input = read_input(field);
      if (input.is_constant || input.is_state)
        field.reject("only a request with the key 'ops' can have constants or state");
      step.inputs.push_back(add_input(field, std::move(input)));
    }
    request_.computation.steps.push_back(std::move(step));
  }

  bool is_name(const Field& operand) const {
    return operand.is_text() && (!operand.is_number() || names_.contains(operand.text()));
  }

  /// Gives the names of the values that are written over the state.
  std::vector<Field> read_named_inputs(const Field& root) {
    const auto inputs = root.find("inputs");
    if (!inputs) return {};
    const auto members = inputs->members(limits::tensors);
    std::vector<Field> updates;
    for (const auto& [name, field] : members) {
      if (is_constant(field) && !field.find("state")) continue;
      const std::size_t index = names_[name] = add_input(field, read_input(field, name));
      if (!request_.inputs[index].is_state) continue;
      request_.updated.push_back(index);
      updates.push_back(field.at("state"));
    }
    for (const auto& [name, field] : members) {
      if (is_constant(field)) names_[name] = add_constant(field, name);
    }
    return updates;
  }

  /// Gives their values, by their places. They are numbered before any result: as inputs, or in a
  /// model as constants.
  std::map<std::string, std::size_t> read_operands_in_place(const std::vector<Field>& ops,
                                                            bool is_model) {
    std::vector<Field> operands;
    for (const Field& op : ops) {
      op.allow_keys({"op", "inputs", "attrs", "outputs"});
      for (const Field& operand : items_of(op, "inputs")) {
        if (operand.is_object() && operand.find("state")) operand.reject("state needs a name");
        is_model |= is_constant(operand);
        if (!is_name(operand)) operands.push_back(operand);
      }
    }
    Computation& computation = request_.computation;
    std::map<std::string, std::size_t> values;
    for (const Field& operand : operands) {
      if (is_model && operand.is_number()) continue;
      const std::size_t index = values[operand.place()] =
          is_model ? add_constant(operand) : add_input(operand, read_input(operand));
      if (operand.is_number()) computation.literals.emplace(index, operand.number());
    }
    for (const Field& operand : operands) {
      if (!is_model || !operand.is_number()) continue;
      values[operand.place()] = computation.inputs.size() + computation.constants.size();
      computation.constants.push_back(operand.number());
    }
    return values;
  }

  void read_several(const Field& root, const std::vector<Field>& outputs) {
    const std::vector<Field> updates = read_named_inputs(root);
    const std::vector<Field> ops = root.at("ops").items(limits::operators);
    if (ops.empty()) root.at("ops").reject("it lists no operator");
    std::map<std::string, std::size_t> unnamed = read_operands_in_place(
        ops, root.find("format") || request_.computation.frozen > 0 || !updates.empty());
    std::size_t next_value = request_.inputs.size() + request_.computation.constants.size();
    for (const Field& op : ops) {
      Computation::Step step = read_step(op, lengths_, users_rows_);
      for (const Field& input : items_of(op, "inputs"))
        step.inputs.push_back(is_name(input) ? value_named(input) : unnamed[input.place()]);
      const std::vector<Field> results = op.at("outputs").items();
      for (const Field& name : results) {
        if (!names_.emplace(name.text(), next_value++).second)
          name.reject("the name {} is taken", quote(name.text()));
      }
      step.outputs = results.size();
      request_.computation.steps.push_back(std::move(step));
    }
    // Then one plan and one record serve a request whatever numbers it has in place.
    if (!may_spell_attention(request_.computation)) request_.computation.literals.clear();
    // With state, a request may have nothing else to give.
    const bool takes_last = outputs.empty() && (updates.empty() || !root.find("outputs"));
    for (const Field& output : takes_last ? ops.back().at("outputs").items() : outputs) {
      const Field name = output.is_object() ? output.at("name") : output;
      request_.computation.results.push_back(value_named(name));
      request_.outputs.push_back({name.text()});
    }
    for (const Field& name : updates) request_.computation.results.push_back(value_named(name));
  }

  static void update_in_place(const Input& state, TensorSpec& output) {
    const auto& spec = std::get<TensorSpec>(state.spec);
    if (output.dtype != spec.dtype || output.shape != spec.shape) {
      reject("{}: it is {} {}, but the value that replaces it is {} {}", state.place,
             name_of(spec.dtype), to_string(spec.shape), name_of(output.dtype),
             to_string(output.shape));
    }
    output = spec;
  }

  std::size_t value_named(const Field& name) const {
    if (const auto found = names_.find(name.text()); found != names_.end()) return found->second;
    std::vector<std::string_view> known;
    for (const auto& named : names_) known.push_back(named.first);
    return at_place(name.place(),
                    [&]() -> std::size_t { reject_unknown("value", name.text(), known); });
  }

  void read_output(const Field& field, Output& output, TensorSpec& spec) const {
    if (!field.is_object()) {
      output.name = field.text();
      return;
    }
    field.allow_keys({"name", "file", "dtype", "strides", "align", "in_place"});
    if (const auto name = field.find("name")) output.name = name->text();
    if (const auto file = field.find("file")) {
      output.file = file->text();
      output.path = read_path(*file, folder_);
    }
    if (const auto dtype = field.find("dtype")) spec.dtype = dtype->dtype();
    spec = with_layout(field, lengths_, spec);

    const auto in_place = field.find("in_place");
    if (!in_place) return;
    if (field.find("dtype") || field.find("strides") || field.find("align"))
      field.reject("an output in place has its input's dtype and layout");
    const std::size_t input = in_place->is_text() ? value_named(*in_place)
                                                  : static_cast<std::size_t>(in_place->integer());
    const auto* taken = input < request_.inputs.size()
                            ? std::get_if<TensorSpec>(&request_.inputs[input].spec)
                            : nullptr;
    if (taken == nullptr) in_place->reject("it is not one of the input tensors");
    if (request_.inputs[input].is_constant || request_.inputs[input].is_state)
      in_place->reject("it is a constant or state, which no output can take the place of");
    output.in_place = input;
    spec = *taken;
  }

  std::filesystem::path folder_;
  Request request_;
  LengthReader lengths_;
  UsersRows users_rows_;
  std::map<std::string, std::size_t> names_;
  std::map<StoredTensor, std::size_t> stored_;
};

}  // namespace

std::map<std::string, std::string> read_tuning(const Field& object) {
  std::map<std::string, std::string> tuning;
  for (const auto& [name, option] : object.members())
    tuning[name] = option.is_text() ? option.text() : std::to_string(option.integer());
  return tuning;
}

Request read_request(const Field& root, const std::filesystem::path& folder, int wave_size,
                     Form form) {
  if (root.find("model")) return read_model_call(root, folder, wave_size);
  if (!root.find("format")) return RequestReader(root, folder, form).read(root, wave_size);
  check_model_format(root);
  root.at("ops");
  return RequestReader(root, folder, Form::record).read(root, wave_size);
}

}  // namespace kiln::request
