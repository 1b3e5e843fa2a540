-- Implementations that are the user's own, in a sweep: kernels, and a host's functions.
local catalog = require "blasbench.schema.catalog"
local core = require "blasbench.core"
local defines = require "blasbench.kernel.defines"
local fields = require "blasbench.schema.fields"
local Kernel = require "blasbench.kernel.kernel"
local launch = require "blasbench.kernel.launch"
local session = require "blasbench.run.session"
local text = require "blasbench.util.text"
local values = require "blasbench.util.values"

local own = {}

---The field of a case that holds its kernel or functions. No key or variable can have this name.
own.FIELD = "(own)"

---@class bb.Function
---@field routine string a family, or an entry point
---@field on_cpu boolean
---@field on_gpu boolean
---@field runner userdata

---What it takes to run one case.
---@class bb.Own
---@field refusal? string
---@field runner? userdata a host's function
---@field kernel bb.Kernel
---@field code bb.Code
---@field args any[]
---@field shape integer[]
---@field layout bb.Layout
---@field loaded? bb.Loaded

---@type table<string, bb.Function[]>
local functions = {}

---@param name string
---@return boolean
local function is_library(name)
  return core.plan { routine = "sscal", n = 1, device = "cpu", impl = name } ~= nil
end

---@param name string
---@param added bb.Function
function own.add_function(name, added)
  catalog.routine(added.routine)
  if not name:find "^[%a_][%w_.-]*$" or is_library(name) then
    core.refuse(("'%s' cannot name an impl; use a word that no library has"):format(name))
  elseif not (added.on_cpu or added.on_gpu) then
    core.refuse "the flags need BLASBENCH_ON_GPU or BLASBENCH_ON_CPU"
  end
  functions[name] = functions[name] or {}
  table.insert(functions[name], 1, added)
end

---@param value any
---@return boolean
function own.is_kernel(value)
  return getmetatable(value) == Kernel
end

---@param kernel bb.Kernel
---@param name string
---@return any[]
local function choices_of(kernel, name)
  local value = kernel.settings[name]
  if name == "defines" then
    return defines.axis(value)
  elseif type(value) == "table" and #value == 0 then
    core.refuse(("%s of %s must be a value, or a list of one or more"):format(name, kernel.label))
  end
  return type(value) == "table" and value or { value }
end

---Puts in place of each kernel one for every combination of its own axes.
---@param impls any[]
---@param overridden fun(name: string): boolean whether the sweep gives that key
---@return any[]
function own.variants(impls, overridden)
  for _, name in ipairs { "defines", "block", "grid", "shared" } do
    local grown = {}
    for _, impl in ipairs(impls) do
      local varies = own.is_kernel(impl) and impl.settings[name] ~= nil
      if varies and (name == "defines" or not overridden(name)) then
        for _, choice in ipairs(choices_of(impl, name)) do
          grown[#grown + 1] = #grown <= values.LIMIT and impl:with { [name] = choice } or nil
        end
      else
        grown[#grown + 1] = impl
      end
    end
    impls = grown
  end
  return impls
end

---Notes a case's kernel or functions, and leaves a name for its `impl`.
---@param chosen table<string, any>
---@param impl any
function own.adopt(chosen, impl)
  if not own.is_kernel(impl) then
    chosen[own.FIELD] = functions[impl]
    if next(functions) and not functions[impl] and not is_library(impl) then
      local names = text.sorted_keys(functions)
      local advice = "use a library's name, or one of " .. table.concat(names, ", ")
      core.refuse(text.unknown("impl", impl, names, advice))
    end
    return
  elseif chosen.routine ~= "kernel" and is_library(impl.label) or functions[impl.label] then
    core.refuse(("there is already an impl named %s; give the kernel a label"):format(impl.label))
  end
  chosen[own.FIELD], chosen.impl = impl, impl.label
  for _, name in ipairs { "grid", "block", "shared" } do
    if chosen[name] == nil then
      chosen[name] = impl.settings[name]
    end
  end
end

---A kernel's defines in a case, where the sweep's take the place of its own.
---@param kernel bb.Kernel
---@param view table<string, any>
---@return table<string, string>
local function defines_of(kernel, view)
  return defines.read(view.defines, defines.read(kernel.settings.defines))
end

---One of those, for a function of the case.
---@param impl any
---@param view table<string, any>
---@param name any
---@return number|string|nil
function own.define(impl, view, name)
  local value = own.is_kernel(impl) and defines_of(impl, view)[name] or nil
  return value and tonumber(value) or value
end

---@param row bb.Row
---@return table<string, any> the case as the core takes it
local function case_of(row)
  return values.merge(row, { [own.FIELD] = true })
end

---@param added bb.Function[]
---@param row bb.Row
---@return table<string, any>
local function plan_function(added, row)
  local routine, has = catalog.routine(row.routine), {}
  for _, candidate in ipairs(added) do
    local suits = candidate.routine:lower() == routine.name
    for _, entry in ipairs(routine.entries) do
      local named = entry.name == candidate.routine:lower()
      suits = suits or named and (entry.type or row.type) == row.type
    end
    if suits and candidate[row.device == "cpu" and "on_cpu" or "on_gpu"] then
      return { runner = candidate.runner }
    end
    local where = candidate.on_cpu and (candidate.on_gpu and "" or " on the CPU") or " on a GPU"
    has[#has + 1] = candidate.routine .. where
  end
  return { refusal = ("%s is only for %s"):format(row.impl, table.concat(has, ", ")) }
end

---@param kernel bb.Kernel
---@param row bb.Row
---@param view table<string, any>
---@return table<string, any>
local function plan_kernel(kernel, row, view)
  local map, args = defines_of(kernel, view), kernel.settings.args or {}
  args = type(args) == "function" and args(view) or args
  local shape, spelling = launch.shape(view)
  local code = kernel:code_for(row.device, map)
  local passed = row.routine ~= "kernel" and core.passed(case_of(row)) or nil
  local layout, refusal = launch.lay_out(code, kernel.label, args, row, passed)
  row.grid, row.block, row.shared = spelling.grid, spelling.block, spelling.shared
  row.defines = next(map) and text.valid(table.concat(defines.list(map), ";")) or nil
  row.args = layout and layout.text
  for name in ("symbol ptx_hash registers spill_bytes shared_bytes"):gmatch "%S+" do
    row[name] = code[name]
  end
  local plan = { kernel = kernel, code = code, args = args, shape = shape }
  plan.layout, plan.refusal = layout, refusal
  return plan
end

---@param a bb.Unit
---@param b bb.Unit
---@return boolean
local function is_same_source(a, b)
  return a.text == b.text
    and a.name == b.name
    and table.concat(a.options, " ") == table.concat(b.options, " ")
    and table.concat(a.include, " ") == table.concat(b.include, " ")
end

---Completes a planned case. A kernel is compiled here, so that its errors come before any run.
---@param case bb.Planned
---@param chosen table<string, any>
---@param view table<string, any>
---@param seen table<string, bb.Kernel> the sweep's kernels so far, by their labels and their rows
---@return boolean false if the sweep's defines have made it the same as an earlier case
function own.plan(case, chosen, view, seen)
  local impl, label = chosen[own.FIELD], chosen.impl
  case.row.impl = text.valid(label)
  if not own.is_kernel(impl) then
    case.own = plan_function(impl, case.row)
    return true
  end
  seen[label] = seen[label] or impl
  if not is_same_source(seen[label].unit, impl.unit) then
    core.refuse(("two kernels are called %s; give each its own label"):format(label))
  end
  case.own = plan_kernel(impl, case.row, view)
  if not chosen.defines then
    return true
  end
  local origin = fields.origin(case.row)
  seen[origin] = seen[origin] or impl
  return seen[origin] == impl
end

---Loads a case's kernel afresh, so that it starts with its own __device__ variables, or says why
---the case cannot run.
---@param case bb.Planned
---@param device bb.Device
---@param held any[] gets what must be closed afterwards
local function admit(case, device, held)
  local plan, row = case.own, case.row
  local refusal = plan and plan.refusal
  if plan and plan.code and not refusal then
    plan.loaded, refusal = core.load(device, plan.code.image)
    held[#held + 1] = plan.loaded
  end
  if plan and plan.loaded then
    row.occupancy, refusal = plan.loaded:occupancy(plan.shape)
  end
  if refusal then
    row.status, row.reason = "unsupported", refusal
  end
end

---A case as core.measure takes it.
---@param case bb.Planned
---@param held any[]
---@param layout? bb.Layout
---@return table<string, any>
local function entry_of(case, held, layout)
  ---@type bb.Own?, any
  local plan, runner = case.own, case.own and case.own.runner
  if not plan then
    return case
  elseif plan.loaded then
    layout = layout or plan.layout
    runner = plan.loaded:bind(plan.shape, layout.bytes, layout.others)
    held[#held + 1] = runner
  end
  return values.merge(case, { case = case_of(case.row), runner = runner })
end

---@param rivals bb.Planned[]
---@param device bb.Device
---@return bb.Row? at which the device was lost
local function try_outputs(rivals, device)
  local cases, last = {}, nil
  for _, case in ipairs(rivals) do
    local free = case.row.routine == "kernel" and case.own.layout
    cases[#cases + 1] = free and case.check and case.row.status == "planned" and case or nil
  end
  if not cases[1] then
    return nil
  end
  require("blasbench.kernel.cross_check").run(cases, device, function(case, layout)
    local held <close> = values.closing()
    local entry, row = entry_of(case, held, layout), case.row
    entry.row, entry.case.mode = {}, "untimed"
    last = core.measure({ entry }, device, session.run.settings.timeout) and row
    if entry.row.status ~= "ok" then
      row.status, row.reason = entry.row.status, entry.row.reason
    end
    return not last
  end)
  return last
end

---core.measure, for cases that may have implementations of their own.
---@param rivals bb.Planned[]
---@param device bb.Device
---@return bb.Row?
function own.measure(rivals, device)
  local held <close> = values.closing()
  for _, case in ipairs(rivals) do
    admit(case, device, held)
  end
  local last = try_outputs(rivals, device)
  local entries = {}
  for _, case in ipairs(last and {} or rivals) do
    entries[#entries + 1] = case.row.status == "planned" and entry_of(case, held) or nil
  end
  return last or entries[1] and core.measure(entries, device, session.run.settings.timeout)
end

return own
