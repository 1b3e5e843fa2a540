-- Makes the reference page of the Lua interface, from the comments and annotations in the source.
local annotations = require "annotations"
local bb = require "blasbench"
local Chart = require "blasbench.chart.chart"
local Kernel = require "blasbench.kernel.kernel"
local Results = require "blasbench.results.results"

local CORE = "scripts/types/core.d.lua"

---@type string[]
local lines = {}

---@param text string
---@return string
local function cell(text)
  return (text:gsub("|", "\\|"))
end

---@param name string
---@param text string
local function add_row(name, text)
  assert(text ~= "", name .. " has no description")
  table.insert(lines, ("| `%s` | %s |"):format(cell(name), cell(text)))
end

---@param heading string
local function start_table(heading)
  table.insert(lines, ("\n| %s | Meaning |\n|---|---|"):format(heading))
end

---Some functions in `bb` only load a module and call a function in it. For those, this returns the
---function in the module.
---@param work function
---@return function
local function loaded(work)
  local upvalue_name, module = debug.getupvalue(work, 2)
  if upvalue_name ~= "module" then
    return work
  end
  return require(module)[select(2, debug.getupvalue(work, 3))]
end

---@param name string
---@param work function It is written in Lua.
local function add_function(name, work)
  work = loaded(work)
  local described = annotations.of_function(work)
  -- A method that is written as a plain function has its object among the parameters.
  if name:find ":" and debug.getlocal(work, 1) ~= "self" then
    table.remove(described.parameters, 1)
  end
  local parameters, sentences = {}, { described.text }
  for _, parameter in ipairs(described.parameters) do
    table.insert(parameters, parameter.name)
    if parameter.text ~= "" then
      table.insert(sentences, ("<br>`%s`: %s"):format(parameter.name:gsub("?", ""), parameter.text))
    end
  end
  assert(described.text ~= "", name .. " has no description")
  add_row(("%s(%s)"):format(name, table.concat(parameters, ", ")), table.concat(sentences, " "))
end

---Adds a field of a class. If it is a function, its parameters come from its type.
---@param prefix string
---@param field bb.Described
local function add_member(prefix, field)
  local name, typed_parameters = field.name:gsub("?", ""), field.type:match "^fun(%b())"
  if not typed_parameters then
    add_row(("%s.%s"):format(prefix, name), field.text)
    return
  end
  local parameters = {}
  for parameter in typed_parameters:gmatch "([%w_]+%??):" do
    table.insert(parameters, parameter)
  end
  local separator = parameters[1] == "self" and ":" or "."
  local list = table.concat(parameters, ", ", separator == ":" and 2 or 1)
  add_row(("%s%s%s(%s)"):format(prefix, separator, name, list), field.text)
end

---@param path string
---@param class string
---@param name string
---@return bb.Described?
local function find_field(path, class, name)
  for _, field in ipairs(annotations.of_class(path, class)) do
    if field.name:gsub("?", "") == name then
      return field
    end
  end
  return nil
end

---@param name string
local function add_public_name(name)
  local value = bb[name]
  if type(value) == "function" and debug.getinfo(value, "S").what == "Lua" then
    add_function("bb." .. name, value)
    return
  end
  local in_core = find_field(CORE, "bb.Core", name)
  if in_core and in_core.text ~= "" then
    add_member("bb", in_core)
  else
    add_row("bb." .. name, annotations.of_entry("scripts/blasbench/init.lua", name).text)
  end
end

---@param prefix string
---@param owner table<string, function>
---@param names string
local function add_functions(prefix, owner, names)
  for name in names:gmatch "%S+" do
    add_function(prefix .. name, owner[name])
  end
end

---@param prefix string
---@param class string
local function add_object(prefix, class)
  for _, field in ipairs(annotations.of_class(CORE, class)) do
    add_member(prefix, field)
  end
end

---Adds a table for the fields of an argument. Those that may be left out end in "?".
---@param heading string
---@param module string
---@param ... string Classes.
local function add_spec(heading, module, ...)
  start_table(heading)
  for _, class in ipairs { ... } do
    local path = module == CORE and CORE or ("scripts/blasbench/%s.lua"):format(module)
    for _, field in ipairs(annotations.of_class(path, class)) do
      local choices = field.type:find '^["%d]' and (" One of `%s`."):format(field.type) or ""
      add_row(field.name, field.text .. choices:gsub("|", "`, `"))
    end
  end
end

---Each section has some names in `bb`, and a function that adds anything else.
---@type { title: string, names: string, more?: fun() }[]
local sections = {
  {
    title = "Sweeps",
    names = "sweep run plan time read_cases range merge verify_cases routine_suite repeatability",
    more = function()
      add_spec("Field of a sweep", "sweep/expand", "bb.Sweep")
      add_spec("Field for `verify_cases`", "tools/verify/cases", "bb.VerifySpec")
    end,
  },
  {
    title = "Results",
    names = "results load result_field case_of axes summaries command_for compare compare_headers",
    more = function()
      local methods = "filter sort group pivot derive speedup summarize chart save cases_left"
      add_functions("results:", Results, methods)
    end,
  },
  {
    title = "Comparing times",
    names = "",
    more = function()
      local names = "ratio_of_rows ratio_of_pairs estimate verdict is_faster fastest time_range"
      add_functions("bb.statistics.", bb.statistics, names .. " median")
    end,
  },
  {
    title = "Reports and charts",
    names = "report chart",
    more = function()
      add_functions("chart:", Chart, "save")
      add_spec("Field of a report", "report/document", "bb.Report")
      add_spec("Field of one of its tables", "report/document", "bb.Table")
      add_spec("Field of a chart", "chart/chart", "bb.ChartSpec")
    end,
  },
  {
    title = "Options and the run",
    names = "options key_options settings percent require_one_library keep_going collect_rows "
      .. "status on_exit notice",
    more = function()
      add_spec("Field of an option", "run/arguments", "bb.Option")
    end,
  },
  {
    title = "Devices, streams and handles",
    names = "device default_device gpu_count capabilities block_scaled_types find_cublas lent "
      .. "peaks measure_peaks peaks_text",
    more = function()
      add_object("device", "bb.Device")
      add_object("stream", "bb.Stream")
      add_object("handle", "bb.Handle")
      add_spec("Capability", CORE, "bb.Capabilities")
    end,
  },
  {
    title = "Buffers",
    names = "complex parts element_bytes encode",
    more = function()
      add_row("#buffer", "The number of its elements.")
      add_object("buffer", "bb.Buffer")
    end,
  },
  {
    title = "Implementations",
    names = "impl load_impls",
    more = function()
      add_spec("Field for a Lua function", "sweep/lua_impl", "bb.LuaImpl")
      add_spec("Field for a C function", "sweep/function_impl", "bb.FunctionSpec")
    end,
  },
  {
    title = "Kernels",
    names = "kernel cover tensor_map read_kernel_args",
    more = function()
      add_functions("kernel:", Kernel, "launch time with occupancy same_code diff")
      local facts = "ptx arch symbol log compiler left_out registers spill_bytes stack_bytes"
      for name in (facts .. " shared_bytes parameters"):gmatch "%S+" do
        local field = find_field("scripts/blasbench/kernel/compile.lua", "bb.Code", name)
        add_member("kernel", assert(field))
      end
      add_spec("Field for `bb.kernel`", "kernel/kernel", "bb.KernelSpec", "bb.KernelSettings")
      add_spec("Field of a tensor map", "kernel/tensor_map", "bb.TensorMap")
    end,
  },
  {
    title = "Applications and tuning",
    names = "trace read_log advise read_gemms tunable_cases tune predict_with tuned_code apply "
      .. "why_not_started read_model model_gemms",
  },
  {
    title = "Many GPUs and tasks",
    names = "task devices run_workers acceptance_sweep gpu_health median_rates compare_peers",
  },
  {
    title = "Routines, types and commands",
    names = "routines routine signature precisions scalar_type keys presets preset version toolkit",
  },
  {
    title = "Text, time and JSON",
    names = "table columns terminal_columns rounded counted bytes_text printable now",
    more = function()
      add_functions("bb.json.", bb.json, "read decode encode")
    end,
  },
}

---Raises an error for a public name that no section has, unless it is an earlier name of one.
local function check_complete()
  local is_listed = { [bb.json] = true, [bb.statistics] = true }
  for _, section in ipairs(sections) do
    for name in section.names:gmatch "%S+" do
      is_listed[bb[name] or name] = true
    end
  end
  for name, value in pairs(bb) do
    assert(is_listed[value], ("bb.%s is in no section of the reference"):format(name))
  end
end

---@return string
return function()
  check_complete()
  lines = {
    '`local bb = require "blasbench"` gives these names. [Scripting](scripting.md) has examples.',
    "An argument or a field that ends in `?` may be left out.",
  }
  for _, section in ipairs(sections) do
    table.insert(lines, "\n## " .. section.title)
    start_table("Name")
    for name in section.names:gmatch "%S+" do
      add_public_name(name)
    end
    if section.more then
      section.more()
    end
  end
  return table.concat(lines, "\n")
end
