-- The options of a run: those that every script has, and those that a script declares.
local arguments = require "blasbench.run.arguments"
local catalog = require "blasbench.schema.catalog"
local core = require "blasbench.core"
local keys = require "blasbench.schema.keys"
local launcher = require "blasbench.run.launcher"
local session = require "blasbench.run.session"
local text = require "blasbench.util.text"
local values = require "blasbench.util.values"

local options = {}

---@type table<string, bb.CommonOption>
local COMMON = {
  device = { nil, "a GPU's number or cpu, or a list of them", kind = "list" },
  library = { nil, "the cuBLAS or CBLAS file to load, or a list to compare", kind = "strings" },
  out = {
    nil,
    "write a .jsonl, .csv, .md, .html or .svg, with %h the host and %r the rank; may repeat",
    kind = "strings",
  },
  shard = {
    nil,
    "run part I/N of each sweep, from 0/N; alone, this task's part",
    kind = "string",
    value_pattern = "^%d+/",
    implied_value = "task",
  },
  force = { false, "replace a .jsonl, or the log of trace, that exists" },
  resume = { false, "keep the rows that the .jsonl has, and measure the rest" },
  dry_run = { false, "list the cases and check their arguments, but run nothing" },
  no_check = { false, "do not check results" },
  seed = { nil, "seed of all data, or a list of them", kind = "list" },
  budget = {
    nil, "seconds of sampling for each time that does not settle",
    kind = "number", unit = "seconds",
  },
  timeout = { nil, "seconds after which a case is an error", kind = "number", unit = "seconds" },
  quiet = { false, "no progress and no notices" },
}

---Every script has these too, unless it declares an option of the same name. They are newer than
---some scripts, so they are read only when the script's own are known.
---@type table<string, bb.CommonOption>
local YIELDING = {
  threads = { nil, "threads of the CPU's library, or a list of them", kind = "list" },
  audit = { false, "audit the libraries' times too, as those of your own code always are" },
  audit_seed = { nil, "the seed of the audits' data, to see a failure again", kind = "number" },
  columns = { nil, "more fields for the printed tables, such as noise,clock_mhz; or all" },
  keep_going = { false, "go on after a case that crashes, hangs or loses the device" },
}

---@return string
local function advice()
  return ("see blasbench %s --help"):format(session.run.name)
end

---@param word string
---@return integer[] shard Its number, from 0, and the number of shards.
local function read_shard(word)
  if word == "task" then
    local task = launcher.task()
    return { task.rank, task.tasks }
  end
  local part, count = word:match "^(%d%d?%d?%d?%d?%d?)/(%d%d?%d?%d?%d?%d?%d?)$"
  if not part or tonumber(part) >= tonumber(count) then
    core.usage_error(("--shard takes I/N, with I from 0 to N - 1 (got '%s')"):format(word))
  end
  return { tonumber(part), tonumber(count) }
end

---Sets `library` to the first library, and `libraries` to all of them if there are several.
---@param settings table<string, any>
local function read_libraries(settings)
  local list = {}
  for _, word in ipairs(settings.library) do
    local paths = core.file_size(word) and { word } or values.list(word, true)
    table.move(paths, 1, #paths, #list + 1, list)
  end
  settings.library = list[1]
  if list[2] then
    settings.libraries = list
  end
end

---Takes the common options out of a script's arguments.
---@param words string[]
---@return bb.Settings
---@return string[] rest
function options.read_common(words)
  local given, rest = arguments.take(words, COMMON, advice())
  local settings = arguments.values(COMMON, given)
  settings.out = settings.out or {}
  if settings.shard then
    settings.shard = read_shard(settings.shard)
  end
  if settings.library then
    read_libraries(settings)
  end
  for index, name in ipairs(settings.device or {}) do
    if type(name) == "string" and core.capabilities(name:lower()) then
      settings.device[index] = name:lower()
    end
  end
  for _, name in ipairs { "budget", "timeout" } do
    if settings[name] and settings[name] <= 0 then
      core.usage_error(arguments.flag(name) .. " must be a number of seconds above 0")
    end
  end
  if settings.resume and settings.force then
    core.usage_error "--resume keeps a record and --force replaces it; give one of them"
  end
  return settings, rest
end

---Raises the error in the common options, if there was one. That error is delayed until the script
---first needs them, so that the script can call bb.on_exit first.
function options.check_common()
  if session.run.common_options_error then
    error(session.run.common_options_error, 0)
  end
end

---Returns the options of every script that give way to a script's own, and that it has left free.
---@param declared table<string, bb.Option>
---@return table<string, bb.Option>
local function yielding_options(declared)
  local free = {}
  for name, option in pairs(YIELDING) do
    if not declared[name] then
      free[name] = option
    end
  end
  return free
end

---Moves those options from the script's arguments into the settings, and returns the other words.
---@param declared table<string, bb.Option>
---@return string[]
local function take_yielding(declared)
  local free, settings = yielding_options(declared), session.run.settings
  local given, rest = arguments.take(session.run.arguments, free, advice())
  local task = session.run.task
  for name, value in pairs(arguments.values(free, given)) do
    if given[name] and not (task and task.settings and task.settings[name] ~= nil) then
      settings[name] = value
    end
  end
  if settings.keep_going and not task then
    core.usage_error(
      "--keep-going runs the script in another process, so it needs a command, a script file or -e"
    )
  end
  return rest
end

---Hands the run over to workers if the command line has --keep-going. This comes before the script
---starts, so that it runs only once unless a case fails. If the script then declares an option of
---that name, the worker takes it as the script's.
function options.start_keep_going()
  local run = session.run
  if run.task or not run.script_words then
    return
  end
  local ok, given = pcall(arguments.take, run.arguments, { keep_going = YIELDING.keep_going }, "")
  if ok and given.keep_going then
    require("blasbench.run.keep_going").supervise()
  end
end

---Makes the run go on after fatal cases, as --keep-going does. In the blasbench program, the script
---starts again in a worker. Elsewhere this only sets the time limit.
---@param timeout? number The seconds after which a case is an error, unless --timeout is given.
function options.keep_going(timeout)
  options.finalize()
  local run = session.run
  if timeout ~= nil and not (type(timeout) == "number" and timeout > 0) then
    core.usage_error "keep_going takes a time limit for each case, in seconds above 0"
  end
  run.settings.timeout = run.settings.timeout or timeout
  if run.task then
    run.settings.keep_going = run.task.kind == "script"
  elseif run.has_recorded_sweep then
    core.usage_error "keep_going runs its script again, so call it before any sweep"
  elseif run.script_words and not run.is_embedded and not run.settings.dry_run then
    require("blasbench.run.keep_going").supervise()
  end
end

---@param word string
---@param declared table<string, bb.Option>
local function raise_unknown(word, declared)
  local known = {}
  for _, set in ipairs { declared, COMMON, yielding_options(declared) } do
    for _, name in ipairs(text.sorted_keys(set)) do
      table.insert(known, arguments.flag(name, set[name]))
    end
  end
  local flag = word:match "^[^=]*"
  local key = keys.by_name[flag:gsub("^%-%-", ""):gsub("%-", "_")]
  if key and key.group ~= "kernel" and session.run.summary then
    local message = "%s has no option %s; sweep takes every key, as in: blasbench sweep %s %s ..."
    local routine = catalog.find_routine(session.run.name) and session.run.name or "ROUTINE"
    core.usage_error(message:format(session.run.name, flag, routine, flag))
  end
  core.usage_error(text.unknown("option", flag, known, advice()))
end

---Answers --help, and raises an error for an option that was not declared.
---@param words string[] What is left when the declared options have been taken out.
---@param declared table<string, bb.Option>
---@param more_help? string
---@param plain_words? string What the usage calls the words of an option of the kind "words".
local function check_rest(words, declared, more_help, plain_words)
  for _, word in ipairs(words) do
    if word == "--" then
      return
    elseif word == "--help" or word == "-h" then
      local run = session.run
      local common = values.merge(COMMON, yielding_options(declared))
      local help =
        require("blasbench.run.help").text(run.name, run.summary, declared, common, plain_words)
      print(more_help and help .. "\n\n" .. more_help or help)
      core.stop(0)
    elseif word:find "^%-%-?%a" then
      raise_unknown(word, declared)
    end
  end
end

---Divides words into those that look like options and the plain ones. All after "--" are plain.
---@param words string[]
---@param option_pattern string
---@return string[] plain
---@return string[] option_like
local function split_plain(words, option_pattern)
  local plain, option_like = {}, {}
  for index, word in ipairs(words) do
    if word == "--" then
      table.move(words, index + 1, #words, #plain + 1, plain)
      break
    elseif word:find(option_pattern) then
      table.insert(option_like, word)
    else
      table.insert(plain, word)
    end
  end
  return plain, option_like
end

---@param given table<string, any[]> Receives the positional options.
---@param plain string[]
---@param declared table<string, bb.Option>
local function assign_positions(given, plain, declared)
  local used = 0
  for _, name in ipairs(arguments.names_in_order(declared)) do
    if declared[name].position and used < #plain then
      used = used + 1
      given[name] = { plain[used] }
    end
  end
  if used < #plain then
    local message = "too many arguments, such as '%s'. A value follows its option, and a list has "
      .. "no spaces, as in --size 8,16; "
    core.usage_error(message:format(plain[used + 1]) .. advice())
  end
end

local KINDS = {
  list = true, reals = true, number = true, string = true, strings = true, boolean = true,
  words = true,
}
local OPTION_FIELDS = { true, true, kind = true, position = true, unit = true, group = true }

---@param option any
---@return boolean
local function is_well_formed(option)
  if type(option) ~= "table" then
    return false
  end
  for field in pairs(option) do
    if not OPTION_FIELDS[field] then
      return false
    end
  end
  return KINDS[arguments.kind(option)] ~= nil
    and type(option[2] or "") == "string"
    and type(option.group or "") == "string"
    and (option.unit == nil or values.has_units(option.unit))
end

---@param declared any
---@return table<string, bb.Option> declared All but the option of the kind "words".
---@return string? words_option The name of that one.
local function check_declarations(declared)
  if type(declared) ~= "table" then
    core.usage_error "options takes a table, such as { size = { 256, 'its help' } }"
  end
  local ordinary, words_option = {}, nil
  for name, option in pairs(declared) do
    if type(name) ~= "string" or not name:find "^%a[%w_]*$" or not is_well_formed(option) then
      local message =
        "write option %s as { default, 'help' }, or as { { 1, 2 }, 'help' } for a list"
      core.usage_error(message:format(name))
    elseif COMMON[name] or name == "help" then
      local message = "every script already has %s; choose another name"
      core.usage_error(message:format(arguments.flag(name)))
    elseif option.kind == "words" then
      words_option = name
    else
      ordinary[name] = option
    end
  end
  return ordinary, words_option
end

---Declares a script's own options, and returns their values. Call it before the first sweep. An
---underscore in a name is a dash on the command line.
---@param declarations table<string, bb.Option>
---@param more_help? string Follows the options in --help.
---@return table<string, any>
function options.read(declarations, more_help)
  options.check_common()
  local declared, words_option = check_declarations(declarations)
  session.run.has_read_options = true
  local given, rest = arguments.take(take_yielding(declarations), declared, advice())
  local plain, option_like = split_plain(rest, words_option and "^%-%-" or "^%-.")
  local plain_words = words_option and (declarations[words_option][2] or words_option)
  check_rest(option_like, declared, more_help, plain_words)
  if option_like[1] then
    raise_unknown(option_like[1], declared)
  elseif not words_option then
    assign_positions(given, plain, declared)
  end
  local result = arguments.values(declared, given)
  if words_option then
    result[words_option] = plain
  end
  return result
end

---Call this when a script can no longer declare options: before a sweep, or when it ends. If it has
---declared none, this answers --help and rejects any other option.
function options.finalize()
  options.check_common()
  if not session.run.has_read_options then
    session.run.has_read_options = true
    check_rest(take_yielding {}, {})
  end
end

---Raises an error if --library or --threads has several values. A script that adds up its rows, or
---chooses among them, calls this after it has declared its options.
function options.require_one_library()
  options.finalize()
  local run = session.run
  if run.settings.libraries or (run.settings.threads or {})[2] then
    local message = "%s takes one --library and one --threads; to compare several, use sweep"
    core.usage_error(message:format(run.name))
  end
end

---Returns whether every script has an option of this name.
---@param name string
---@return boolean
function options.is_common(name)
  return COMMON[name] ~= nil or YIELDING[name] ~= nil
end

return options
