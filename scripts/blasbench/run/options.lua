-- The command line: the options that every script has, and those that a script declares.
local argparse = require "blasbench.argparse"
local catalog = require "blasbench.schema.catalog"
local core = require "blasbench.core"
local fields = require "blasbench.schema.fields"
local ranks = require "blasbench.run.launcher"
local session = require "blasbench.run.session"
local text = require "blasbench.util.text"
local values = require "blasbench.util.values"

---A default and a help text. The default's type says how the option is read; without a default,
---`kind` does. An option with `position` is given without its name, as that argument.
---One of the kind "words" gets every argument that does not start with two dashes.
---@class bb.Option
---@field [1] any
---@field [2]? string
---@field kind? "list"|"number"|"string"|"strings"|"boolean"|"words"
---@field position? integer

local options = {}

---@type table<string, bb.Option>
local common = {
  device = { nil, "a GPU's number or cpu, or a list of them", kind = "list" },
  library = { nil, "the cuBLAS or CBLAS file to load", kind = "string" },
  out = {
    nil,
    "write a .jsonl, .csv, .md, .html or .svg, with %h the host and %r the rank; may repeat",
    kind = "strings",
  },
  shard = { nil, "run part I/N of each sweep, from 0/N; alone, this task's part", kind = "string" },
  force = { false, "replace a .jsonl, or the log of trace, that exists" },
  resume = { false, "keep the rows that the .jsonl has, and measure the rest" },
  dry_run = { false, "list the cases and check their arguments, but run nothing" },
  no_check = { false, "do not check results" },
  seed = { nil, "seed of all data, or a list of them", kind = "list" },
  budget = { nil, "seconds of sampling for each time that does not settle", kind = "number" },
  timeout = { nil, "seconds after which a case ends the run", kind = "number" },
  quiet = { false, "no progress and no notices" },
}

---A switch that is on by default is given as --no-NAME.
---@param name string
---@param option? bb.Option
---@return string
local function flag_of(name, option)
  return (option and option[1] == true and "--no-" or "--") .. name:gsub("_", "-")
end

---@param option bb.Option
---@return string
local function kind_of(option)
  return option.kind
    or (type(option[1]) == "table" or option[1] == nil) and "list"
    or type(option[1])
end

---The option that a word names, and the value after its "=".
---@param word string
---@param declared table<string, bb.Option>
---@return string? name
---@return string? value
local function option_in(word, declared)
  local flag, rest = word:match "^([^=]*)(.*)$"
  for name, option in pairs(declared) do
    if not option.position and flag_of(name, option) == flag:gsub("_", "-") then
      return name, rest ~= "" and rest:sub(2) or nil
    end
  end
  return nil
end

---Sorts words into the declared options and the rest. Each option is joined to its value, without
---which argparse would take a negative number for another option.
---@param words string[]
---@param declared table<string, bb.Option>
---@return string[] own
---@return string[] rest
local function divide(words, declared)
  local own, rest, index = {}, {}, 1
  while words[index] and words[index] ~= "--" do
    local name, value = option_in(words[index], declared)
    local alone = declared[name] == common.shard and not (words[index + 1] or ""):find "^%d+/"
    if name and not value and alone then
      value = "task"
    elseif name and not value and kind_of(declared[name]) ~= "boolean" then
      index = index + 1
      value = words[index]
      if not value or value:find "^%-%-%a" then
        core.refuse(flag_of(name) .. " needs a value")
      end
    end
    if name then
      own[#own + 1] = flag_of(name, declared[name]) .. (value and "=" .. value or "")
    else
      rest[#rest + 1] = words[index]
    end
    index = index + 1
  end
  return own, table.move(words, index, #words, #rest + 1, rest)
end

---@param option bb.Option
---@return string
local function help_of(option)
  local defaults, shown = option[1], {}
  if type(defaults) ~= "table" then
    defaults = type(defaults) == "boolean" and {} or { defaults }
  end
  for index, value in ipairs(defaults) do
    shown[index] = text.of(value)
  end
  if #shown > 8 then
    shown = { shown[1], shown[2], "...", shown[#shown] }
  end
  return (option[2] or "") .. (shown[1] and " (default: " .. table.concat(shown, ",") .. ")" or "")
end

---Adds options to a parser, with positional ones in their order.
---@param parser any
---@param declared table<string, bb.Option>
---@return any[] elements
local function declare(parser, declared)
  local names, elements = text.sorted_keys(declared), {}
  table.sort(names, function(a, b)
    local first, second = declared[a].position or 0, declared[b].position or 0
    return first < second or first == second and a < b
  end)
  for _, name in ipairs(names) do
    local option = declared[name]
    local element
    if option.position then
      element = parser:argument(name):args "?"
    elseif kind_of(option) ~= "boolean" then
      element = parser
        :option(flag_of(name))
        :count("*")
        :argname(kind_of(option) == "list" and "LIST" or "VALUE")
    else
      element =
        parser:flag(flag_of(name, option)):action(option[1] and "store_false" or "store_true")
    end
    elements[#elements + 1] = element:target(name):description(help_of(option))
  end
  return elements
end

---@param name string
---@param option bb.Option
---@param given any what argparse found: a flag's boolean, an argument's word, or an option's words
---@return any
local function value_of(name, option, given)
  local kind = kind_of(option)
  local words = type(given) == "table" and given or { given }
  if words[1] == nil then
    return option[1]
  elseif kind == "list" then
    local of_text = type(option[1]) == "table" and type(option[1][1]) == "string"
    return values.list(table.concat(words, ","), of_text)
  elseif kind == "strings" then
    return words
  elseif kind == "number" then
    return values.number(words[#words])
      or core.refuse(("%s must be one number (got '%s')"):format(flag_of(name), words[#words]))
  end
  return words[#words]
end

---@return any
local function new_parser()
  local run = session.run
  return argparse("blasbench " .. run.name, run.summary):add_help(false):help_max_width(100)
end

---@param declared table<string, bb.Option>
---@param words string[]
---@return table<string, any>
local function parse(declared, words)
  local parser = new_parser()
  declare(parser, declared)
  local ok, found = parser:pparse(words)
  if not ok then
    core.refuse(("%s; see blasbench %s --help"):format(found:gsub("\n", "; "), session.run.name))
  end
  local result = {}
  for name, option in pairs(declared) do
    result[name] = value_of(name, option, found[name])
  end
  return result
end

---@param word string
---@return integer[]
local function shard_of(word)
  local task = ranks.task()
  local part, count = word:match "^(%d%d?%d?%d?%d?%d?)/(%d%d?%d?%d?%d?%d?%d?)$"
  if word == "task" then
    return { task.rank, task.tasks }
  elseif not part or tonumber(part) >= tonumber(count) then
    core.refuse(("--shard takes I/N, with I from 0 to N - 1 (got '%s')"):format(word))
  end
  return { tonumber(part), tonumber(count) }
end

---Takes the common options out of a script's arguments.
---@param words string[]
---@return bb.Settings
---@return string[] rest
function options.common(words)
  local own, rest = divide(words, common)
  local settings = parse(common, own)
  settings.out, settings.shard = settings.out or {}, settings.shard and shard_of(settings.shard)
  for index, name in ipairs(settings.device or {}) do
    settings.device[index] = tostring(name):lower() == "cpu" and "cpu" or name
  end
  for _, name in ipairs { "budget", "timeout" } do
    if settings[name] and settings[name] <= 0 then
      core.refuse(flag_of(name) .. " must be a number of seconds above 0")
    end
  end
  if settings.resume and settings.force then
    core.refuse "--resume keeps a record and --force replaces it; give one of them"
  end
  return settings, rest
end

---A mistake in the common options is raised when the script first needs them, and so after it has
---had its say on how a run ends.
function options.check_common()
  if session.run.mistake then
    error(session.run.mistake, 0)
  end
end

---@param declared table<string, bb.Option>
---@param more? string
---@return string
function options.help(declared, more)
  local parser = new_parser()
  local usage = "Usage: blasbench " .. session.run.name
  local own = declare(parser, declared)
  for _, element in ipairs(own) do
    local name = element._target
    usage = usage .. (declared[name].position and " [" .. name .. "]" or "")
  end
  if own[1] then
    parser:group("Options", table.unpack(own))
  end
  parser:group("Options of every script", table.unpack(declare(parser, common)))
  return parser:usage(usage .. " [options]"):get_help() .. (more and "\n\n" .. more or "")
end

---Answers --help, and refuses options that nobody has declared.
---@param words string[] what is left when declared options are taken out
---@param declared table<string, bb.Option>
---@param more_help? string
local function check_rest(words, declared, more_help)
  local known = {}
  for _, set in ipairs { declared, common } do
    for _, name in ipairs(text.sorted_keys(set)) do
      known[#known + 1] = flag_of(name, set[name])
    end
  end
  for _, word in ipairs(words) do
    if word == "--" then
      return
    elseif word == "--help" or word == "-h" then
      print(options.help(declared, more_help))
      core.stop(0)
    elseif word:find "^%-%-?%a" then
      local advice = ("see blasbench %s --help"):format(session.run.name)
      core.refuse(text.unknown("option", word:match "^[^=]*", known, advice))
    end
  end
end

local kinds =
  { list = true, number = true, string = true, strings = true, boolean = true, words = true }
local parts = { true, true, kind = true, position = true }

---@param option any
---@return boolean
local function is_well_formed(option)
  if type(option) ~= "table" then
    return false
  end
  for part in pairs(option) do
    if not parts[part] then
      return false
    end
  end
  return kinds[kind_of(option)] and type(option[2] or "") == "string" or false
end

---Moves the words that do not start with two dashes out of a list, and all after "--".
---@param rest string[]
---@return string[] plain
---@return string[] rest
local function take_words(rest)
  local plain, others = {}, {}
  for index, word in ipairs(rest) do
    if word == "--" then
      return table.move(rest, index + 1, #rest, #plain + 1, plain), others
    end
    table.insert(word:find "^%-%-" and others or plain, word)
  end
  return plain, others
end

---Reads a script's own options. docs/scripting.md describes the declarations.
---@param declared table<string, bb.Option>
---@param more_help? string follows the options in --help
---@return table<string, any>
function options.read(declared, more_help)
  options.check_common()
  if type(declared) ~= "table" then
    core.refuse "options takes a table, such as { size = { 256, 'its help' } }"
  end
  local named, catch_all = {}, nil
  for name, option in pairs(declared) do
    if type(name) ~= "string" or not name:find "^%a[%w_]*$" or not is_well_formed(option) then
      local message =
        "write option %s as { default, 'help' }, or as { { 1, 2 }, 'help' } for a list"
      core.refuse(message:format(name))
    elseif common[name] or name == "help" then
      core.refuse(("every script already has %s; choose another name"):format(flag_of(name)))
    elseif option.kind == "words" then
      catch_all = name
    else
      named[name] = option
    end
  end
  session.run.parsed = true
  local own, rest = divide(session.run.arguments, named)
  local words
  if catch_all then
    words, rest = take_words(rest)
  end
  check_rest(rest, named, more_help)
  local result = parse(named, table.move(rest, 1, #rest, #own + 1, own))
  if catch_all then
    result[catch_all] = words
  end
  return result
end

---Declarations of the keys of a sweep as options that take lists, and of --cases.
---@param routine? string only those that this has, and none that chooses the routine
---@return table<string, bb.Option>
function options.of_keys(routine)
  local declared, has = {}, routine and catalog.routine(routine).has or {}
  for _, key in ipairs(fields.keys) do
    local choices = key.choices and ": " .. table.concat(key.choices, ", ") or ""
    local default = key.default ~= nil and (" (default: %s)"):format(key.default) or ""
    local wanted = key.group ~= "kernel" and has[key.name] ~= false and not common[key.name]
    declared[key.name] = wanted and { nil, key.help .. choices .. default } or nil
  end
  declared.label.kind, declared.routine = "strings", not routine and declared.routine or nil
  declared.cases = { nil, "a CSV file with a case on each line, under keys", kind = "string" }
  return declared
end

---For a script that declares no options: it may read `arg` for itself, but not take options.
function options.settle()
  options.check_common()
  if not session.run.parsed then
    session.run.parsed = true
    check_rest(session.run.arguments, {})
  end
end

return options
