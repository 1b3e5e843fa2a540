-- A C function as an implementation: bb.impl with a shared library or a .cu file.
-- docs/functions.md is its manual.
local arguments = require "blasbench.kernel.arguments"
local catalog = require "blasbench.schema.catalog"
local core = require "blasbench.core"
local defines = require "blasbench.kernel.defines"
local options = require "blasbench.run.options"
local scope = require "blasbench.sweep.scope"
local session = require "blasbench.run.session"
local source_file = require "blasbench.kernel.source_file"
local text = require "blasbench.util.text"
local values = require "blasbench.util.values"

---@class bb.FunctionSpec
---A shared library: a path from the working directory, or a name for the system's loader.
---@field library? string
---@field file? string Or a file of CUDA C++, which nvcc builds.
---@field source? string Or that code itself.
---@field symbol? string The function. In a source it may be static, or a template's instance.
---@field name? string Its `impl` in rows. The default is the symbol.
---@field args any[]|fun(case: table<string, any>): any[] What it takes, in its own order.
---With "status", an int other than 0 makes the row an error. With "result", it returns the result
---as CBLAS's dot does, and an index counts from 1. Otherwise what it returns is ignored.
---@field returns? "status"|"result"
---@field zero? string|integer|(string|integer)[] As for a kernel.
---The value of each key for which it is written, or a list of values. `device` is "gpu" or "cpu".
---@field only? table<string, any>
---@field supports? bb.Supports Returns false and a reason for any other case that it cannot run.
---@field defines? string|table As for a kernel.
---@field include? string|string[] As for a kernel.
---@field options? string|string[] As for a kernel.
---@field arch? string As for a kernel.

---@class bb.FunctionImpl
---@field name string
---@field spec bb.FunctionSpec
---@field find fun(device: bb.DeviceName): bb.CFunction
local FunctionImpl = { __name = "bb.FunctionImpl" }

local function_impl = {}

local FIELDS = { "symbol", "name", "args", "returns", "zero", "only", "supports" }
local SOURCE_FIELDS = { "file", "source", "defines", "include", "options", "arch" }

---@param spec bb.FunctionSpec
local function check_spec(spec)
  options.check_common()
  values.check_fields(spec, "impl", spec.library and { "library" } or SOURCE_FIELDS, FIELDS)
  for _, name in ipairs { "library", "symbol", "name" } do
    source_file.check_strings({ spec[name] }, "impl: " .. name)
  end
  if type(spec.args) ~= "table" and type(spec.args) ~= "function" then
    core.usage_error "impl: args must list what the function takes, as in { 'n', 'alpha', 'x' }"
  elseif spec.returns ~= nil and spec.returns ~= "status" and spec.returns ~= "result" then
    core.usage_error "impl: returns must be 'status' or 'result'"
  elseif spec.supports ~= nil and type(spec.supports) ~= "function" then
    core.usage_error "impl: supports must be a function"
  end
  scope.read(spec.only)
end

---Returns a function that finds the C function for a device. A source is built once for each
---architecture.
---@param spec bb.FunctionSpec
---@return fun(device: bb.DeviceName): bb.CFunction
local function finder_of(spec)
  local c_function = require "blasbench.kernel.c_function"
  if spec.library then
    local found = c_function.in_library(spec.library, spec.symbol)
    return function()
      return found
    end
  end
  local source, by_arch = source_file.read(spec, spec.symbol, "impl"), {}
  local define_list = defines.list(defines.read(spec.defines))
  return function(device)
    local arch = spec.arch or source_file.target_of(device)
    by_arch[arch] = by_arch[arch] or c_function.build(source, define_list, arch)
    return by_arch[arch]
  end
end

---Loads or builds the function now, so that its errors are raised here.
---@param spec bb.FunctionSpec
---@return bb.FunctionImpl
function function_impl.define(spec)
  check_spec(spec)
  local find = finder_of(spec)
  local found = find(session.default_devices()[1])
  local impl = { name = spec.name or found.name, spec = values.merge(spec), find = find }
  return setmetatable(impl, FunctionImpl)
end

---@param value any
---@return boolean
function function_impl.is_one(value)
  return getmetatable(value) == FunctionImpl
end

---Code for one kind of device would crash on the addresses of the other. Unless the script says
---which kind it is for, that is judged from its library.
---@param impl bb.FunctionImpl
---@param row bb.Row
---@param layout bb.Layout
---@return string? unsupported
local function why_not_on_device(impl, row, layout)
  local found = impl.find(row.device)
  local may_use_gpu = found.has_kernels or found.calls_cuda
  for _, argument in ipairs(layout.arguments) do
    may_use_gpu = may_use_gpu or argument.source == "stream"
  end
  local is_on_gpu = catalog.capabilities(row.device).runs_cuda_kernels
  local message = "%s %s; if it does run on this device, give it only = { device = '%s' }"
  if (impl.spec.only or {}).device then
    return nil
  elseif is_on_gpu and not may_use_gpu then
    return message:format(impl.name, "shows no use of CUDA, so it needs --device cpu", "gpu")
  elseif not is_on_gpu and found.has_kernels then
    return message:format(impl.name, "comes with CUDA kernels, so it needs a GPU", "cpu")
  end
  return nil
end

---@param impl bb.FunctionImpl
---@param row bb.Row
---@param case bb.LazyCase
---@return bb.Runner
local function new_runner(impl, row, case)
  local spec, found = impl.spec, impl.find(row.device)
  local args = spec.args
  if type(args) == "function" then
    args = args(case.view)
  end
  local callee =
    { label = impl.name, parameters = found.parameters, is_function = true, zero = spec.zero }
  local layout, unsupported = arguments.lay_out(callee, args, row, core.passed(row))
  row.symbol, row.args = text.valid(found.name), layout and layout.text
  row.code_hash = found.hash
  unsupported = unsupported or why_not_on_device(impl, row, assert(layout))

  local runner, bound = { unsupported = unsupported }, nil
  function runner.load(_, device, resources)
    local list = assert(layout).arguments
    bound = core.bind_function(device, found.library, found.symbol, spec.returns, list)
    table.insert(resources, bound)
  end
  function runner.bind()
    return bound
  end
  return runner
end

---@param impl bb.FunctionImpl
---@return bb.CustomImpl
function function_impl.new(impl)
  return {
    label = impl.name,
    keys = {},
    defaults = {},
    only = scope.read(impl.spec.only),
    supports = impl.spec.supports,
    args = impl.spec.args,
    is_untyped = impl.spec.library ~= nil,
    lookup = function() end,
    plan = function(row, case, seen)
      seen[impl.name] = seen[impl.name] or impl
      if seen[impl.name] ~= impl then
        local message = "two implementations are called %s; give each its own name"
        core.usage_error(message:format(impl.name))
      end
      return new_runner(impl, row, case)
    end,
  }
end

return function_impl
