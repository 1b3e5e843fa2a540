-- A kernel from bb.kernel as an implementation in a sweep.
local catalog = require "blasbench.schema.catalog"
local core = require "blasbench.core"
local defines = require "blasbench.kernel.defines"
local identity = require "blasbench.schema.identity"
local Kernel = require "blasbench.kernel.kernel"
local launch = require "blasbench.kernel.launch"
local text = require "blasbench.util.text"
local values = require "blasbench.util.values"

---@class bb.KernelRunner: bb.Runner
---@field kernel bb.Kernel
---@field args any[]
---@field layout? bb.Layout

local kernel_impl = {}

---The settings of a kernel that are also keys of a sweep, and so can be axes.
local AXES = { "defines", "block", "grid", "shared" }
local KEYS = { defines = true, block = true, grid = true, shared = true }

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

---Compiles the kernel now, so that its errors come before anything runs.
---@param kernel bb.Kernel
---@param row bb.Row
---@param case table<string, any>
---@return bb.KernelRunner
local function new_runner(kernel, row, case)
  local define_values = defines_of(kernel, case)
  local args = kernel.settings.args or {}
  if type(args) == "function" then
    args = args(case)
  end
  local shape, spelling = launch.shape(case)
  local code = kernel:code_for(row.device, define_values)
  local has_operands = catalog.routine(row.routine).has_operands
  local routine_args = has_operands and core.passed(row) or nil
  local layout, unsupported = launch.lay_out(code, kernel.label, args, row, routine_args)

  row.grid, row.block, row.shared = spelling.grid, spelling.block, spelling.shared
  if next(define_values) then
    row.defines = text.valid(table.concat(defines.list(define_values), ";"))
  end
  row.args = layout and layout.text
  for _, name in ipairs(CODE_FIELDS) do
    row[name] = code[name]
  end

  local loaded
  return {
    kernel = kernel,
    args = args,
    layout = layout,
    unsupported = unsupported,
    needs_cross_check = not has_operands,
    -- Each case loads the kernel again, so that it starts with fresh __device__ variables.
    load = function(measured_row, device, resources)
      local reason
      loaded, reason = core.load(device, code.image)
      if loaded then
        table.insert(resources, loaded)
        measured_row.occupancy, reason = loaded:occupancy(shape)
      end
      return reason
    end,
    bind = function(resources, other_layout)
      local chosen = other_layout or layout --[[@as bb.Layout]]
      local bound = loaded:bind(shape, chosen.bytes, chosen.references)
      table.insert(resources, bound)
      return bound
    end,
  }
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
---@param case table<string, any>
---@param seen table<string, bb.Kernel> The sweep's kernels so far, by label and by measurement.
---@return bb.Runner?
local function plan(kernel, row, case, seen)
  local label = kernel.label
  seen[label] = seen[label] or kernel
  if not is_same_source(seen[label].source_file, kernel.source_file) then
    core.usage_error(("two kernels are called %s; give each its own label"):format(label))
  end
  local runner = new_runner(kernel, row, case)
  -- The sweep's defines can override the only ones in which two variants of a kernel differ.
  if case.defines then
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
    defaults = { grid = settings.grid, block = settings.block, shared = settings.shared },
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
