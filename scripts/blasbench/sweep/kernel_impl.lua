-- A kernel from bb.kernel as an implementation in a sweep.
local arguments = require "blasbench.kernel.arguments"
local catalog = require "blasbench.schema.catalog"
local core = require "blasbench.core"
local defines = require "blasbench.kernel.defines"
local identity = require "blasbench.schema.identity"
local Kernel = require "blasbench.kernel.kernel"
local outputs = require "blasbench.kernel.outputs"
local parameters = require "blasbench.kernel.parameters"
local plain_audit = require "blasbench.sweep.plain_audit"
local scope = require "blasbench.sweep.scope"
local SweepData = require "blasbench.sweep.data"
local tensor_map = require "blasbench.kernel.tensor_map"
local text = require "blasbench.util.text"
local values = require "blasbench.util.values"

local kernel_impl = {}

---The settings of a kernel that are also keys of a sweep, and so can be axes.
local AXES = { "defines", "block", "grid", "shared", "cluster" }
local KEYS = { defines = true, block = true, grid = true, shared = true, cluster = true }

---The facts about a kernel's code that its rows have.
local CODE_FIELDS = { "symbol", "ptx_hash", "registers", "spill_bytes", "shared_bytes" }

---@param value any
---@return boolean
function kernel_impl.is_kernel(value)
  return getmetatable(value) == Kernel
end

---@param kernel bb.Kernel
---@param name string
---@return any[]
local function choices_of(kernel, name)
  local value = kernel.settings[name]
  if name == "defines" then
    return defines.axis(value)
  elseif type(value) ~= "table" then
    return { value }
  elseif #value == 0 then
    local message = "%s of %s must be a value, or a list of one or more"
    core.usage_error(message:format(name, kernel.label))
  end
  return value
end

---@param impls any[]
---@param name string
---@return any[]
local function expand_axis(impls, name)
  local expanded = {}
  for _, impl in ipairs(impls) do
    if kernel_impl.is_kernel(impl) and impl.settings[name] ~= nil then
      for _, choice in ipairs(choices_of(impl, name)) do
        -- One more than the limit is enough for the sweep to be rejected.
        if #expanded <= values.MAX_CASES then
          table.insert(expanded, impl:with { [name] = choice })
        end
      end
    else
      table.insert(expanded, impl)
    end
  end
  return expanded
end

---Replaces each kernel by one for every combination of its own axes. A key that the sweep gives
---replaces the kernel's axis, except `defines`, where the two are merged.
---@param impls any[]
---@param is_given fun(name: string): boolean Whether the sweep gives that key.
---@return any[]
function kernel_impl.variants(impls, is_given)
  for _, name in ipairs(AXES) do
    if name == "defines" or not is_given(name) then
      impls = expand_axis(impls, name)
    end
  end
  return impls
end

---Returns a kernel's defines in a case. The sweep's override the kernel's own.
---@param kernel bb.Kernel
---@param case table<string, any>
---@return table<string, string>
local function defines_of(kernel, case)
  return defines.read(case.defines, defines.read(kernel.settings.defines))
end

---Describes, as core.passed would, the operands that a plain kernel's arguments can name.
---@param code bb.Code
---@param args any
---@param case bb.LazyCase
---@return table<string, any>? passed Nil if the case has no data.
---@return table<string, string|false> types The type that the kernel needs for each name.
local function data_arguments(code, args, case)
  local passed, types = {}, {}
  if not case.has_data or type(args) ~= "table" then
    return nil, types
  end
  for name in pairs(SweepData.given(case)) do
    for index, parameter in ipairs(code.parameters) do
      if tensor_map.is_one(args[index]) and args[index].source == name then
        core.usage_error "a tensor map of a plain kernel needs a buffer, and not a name in data"
      elseif args[index] == name then
        types[name] = parameters.buffer_type(parameter) or false
      end
    end
    passed[name] = { type = types[name] or "i8", is_pointer_array = false }
  end
  return passed, types
end

---Returns arguments that have other sources.
---@param list bb.BoundArgument[]
---@param source_for fun(index: integer, argument: bb.BoundArgument): bb.Buffer?
---@return bb.BoundArgument[]
local function redirect(list, source_for)
  local redirected = {}
  for index, argument in ipairs(list) do
    local source = argument.source and source_for(index, argument)
    redirected[index] = values.merge(argument, { source = source })
  end
  return redirected
end

---A kernel of one case, while that is being measured.
---@class bb.KernelInCase
---@field code bb.Code
---@field shape integer[]
---@field device? bb.Device
---@field loaded? bb.LoadedKernel
---@field arguments? bb.BoundArgument[]

---@param loaded bb.LoadedKernel
---@param shape integer[]
---@param list bb.BoundArgument[]
---@param resources any[]
---@return userdata
local function bind(loaded, shape, list, resources)
  table.insert(resources, loaded:bind(shape, list))
  return resources[#resources]
end

---Gives a runner what only a plain kernel has: its own operands, their check, and its audit.
---@param runner bb.Runner
---@param current bb.KernelInCase
---@param given_args any[]
---@param tolerance? number
local function add_own_operands(runner, current, given_args, tolerance)
  local args = {}
  for index, value in ipairs(given_args) do
    args[index] = tensor_map.is_one(value) and value.source or value
  end
  -- The timed launches change the kernel's buffers.
  runner.validates_first = true

  function runner.bind_for_validation(resources)
    local operands = outputs.operands(current.arguments, args, function(buffer, index)
      return core.guarded_copy(buffer, index), buffer
    end)
    local on_copies = redirect(current.arguments, function(index)
      return operands[index]
    end)
    return bind(current.loaded, current.shape, on_copies, resources), operands
  end

  ---@param resources any[]
  ---@return userdata
  local function bind_anew(resources)
    local loaded = assert(core.load(current.device, current.code.image, current.code.symbol))
    table.insert(resources, loaded)
    return bind(loaded, current.shape, current.arguments, resources)
  end

  function runner.check_outputs(row, operands, shared)
    shared[runner] = {
      row = row, args = args, arguments = current.arguments, operands = operands,
      tolerance = tolerance, bind_anew = bind_anew, code_bytes = #current.code.image,
    }
    return outputs.check(shared[runner], shared)
  end

  function runner.auditor(case, shared)
    return plain_audit.new(case, shared[runner], shared)
  end
end

---Compiles the kernel now, so that its errors come before anything runs.
---@param kernel bb.Kernel
---@param row bb.Row
---@param lazy bb.LazyCase
---@return bb.Runner
local function new_runner(kernel, row, lazy)
  local case = lazy.view
  local define_values = defines_of(kernel, case)
  local args = kernel.settings.args or {}
  if type(args) == "function" then
    args = args(case)
  end
  local code = kernel:code_for(row.device, define_values)
  local given = { grid = case.grid, block = case.block, shared = case.shared }
  if lazy.vars.cluster == nil then
    given.cluster = lazy.given.cluster
  end
  local shape, spelling = kernel:shape(code, given)
  local has_operands = catalog.routine(row.routine).has_operands
  local passed, data_types
  if has_operands then
    passed = core.passed(row)
  else
    passed, data_types = data_arguments(code, args, lazy)
  end
  local layout, unsupported = arguments.lay_out(kernel:callee(code), args, row, passed)

  for name, value in pairs(spelling) do
    row[name] = value
  end
  if next(define_values) then
    row.defines = text.valid(table.concat(defines.list(define_values), ";"))
  end
  row.args = layout and layout.text
  for _, name in ipairs(CODE_FIELDS) do
    row[name] = code[name]
  end

  ---@type bb.KernelInCase
  local current = { code = code, shape = shape }
  local runner = { unsupported = unsupported }
  -- Each case loads the kernel again, so that it starts with fresh __device__ variables.
  function runner.load(planned, device, resources)
    local loaded, reason = core.load(device, code.image, code.symbol)
    if loaded then
      table.insert(resources, loaded)
      planned.row.occupancy, reason = loaded:occupancy(shape)
    end
    current.device, current.loaded = device, loaded
    current.arguments = redirect(assert(layout).arguments, function(_, argument)
      return not has_operands and planned.buffers and planned.buffers[argument.source] or nil
    end)
    table.insert(resources, { close = function() current.arguments = nil end })
    return reason
  end
  function runner.bind(resources)
    return bind(current.loaded, shape, current.arguments, resources)
  end
  if not has_operands then
    function runner.type_of_data(name)
      return data_types[name] or nil, data_types[name] ~= nil
    end
    add_own_operands(runner, current, args, kernel.settings.tolerance)
  end
  return runner
end

---@param a bb.SourceFile
---@param b bb.SourceFile
---@return boolean
local function is_same_source(a, b)
  return a.text == b.text
    and a.name == b.name
    and table.concat(a.options, " ") == table.concat(b.options, " ")
    and table.concat(a.include, " ") == table.concat(b.include, " ")
end

---@param kernel bb.Kernel
---@param row bb.Row
---@param case bb.LazyCase
---@param seen table<string, any> The sweep's kernels so far, by label and by measurement.
---@return bb.Runner?
local function plan(kernel, row, case, seen)
  local label = kernel.label
  seen[label] = seen[label] or kernel
  local other = seen[label]
  local is_same = kernel_impl.is_kernel(other)
    and is_same_source(other.source_file, kernel.source_file)
  if not is_same then
    core.usage_error(("two kernels are called %s; give each its own label"):format(label))
  end
  local runner = new_runner(kernel, row, case)
  -- The sweep's defines can override the only ones in which two variants of a kernel differ.
  if case.view.defines then
    local id = identity.measurement(row)
    seen[id] = seen[id] or kernel
    if seen[id] ~= kernel then
      return nil
    end
  end
  return runner
end

---@param kernel bb.Kernel
---@return bb.CustomImpl
function kernel_impl.new(kernel)
  local settings = kernel.settings
  return {
    label = kernel.label,
    keys = KEYS,
    defaults = {
      grid = settings.grid, block = settings.block, shared = settings.shared,
      cluster = settings.cluster,
    },
    only = scope.read(settings.only),
    supports = settings.supports,
    args = settings.args,
    is_untyped = kernel.source_file.is_precompiled,
    lookup = function(case, name)
      local value = defines_of(kernel, case)[name]
      return value and tonumber(value) or value
    end,
    plan = function(row, case, seen)
      return plan(kernel, row, case, seen)
    end,
  }
end

return kernel_impl
