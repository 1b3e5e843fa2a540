-- The object that bb.kernel returns. docs/kernels.md is its manual.
-- Most runs have no kernel, so the modules that scan and compile one are loaded only when needed.
local arguments = require "blasbench.kernel.arguments"
local core = require "blasbench.core"
local defines = require "blasbench.kernel.defines"
local launch = require "blasbench.kernel.launch"
local options = require "blasbench.run.options"
local session = require "blasbench.run.session"
local source_file = require "blasbench.kernel.source_file"
local values = require "blasbench.util.values"

---@class bb.KernelSettings
---@field label? string Its `impl` in rows. The default is its name.
---@field device? bb.DeviceName Where it is launched.
---A table, or a string such as "FAST;TILE=16". A list in the table is an axis.
---@field defines? string|table
---Its arguments: values, or as an `impl` also the names of the routine's arguments.
---@field args? any[]|fun(case: table<string, any>): any[]
---Its blocks, as a number, a string such as "16x16" or `{ x, y, z }` from a function. An empty grid
---launches nothing.
---@field grid? bb.Extent|bb.Extent[]|fun(case: table<string, any>): bb.Extent
---The threads of a block, in the same way.
---@field block? bb.Extent|bb.Extent[]|fun(case: table<string, any>): bb.Extent
---The bytes of dynamic shared memory.
---@field shared? integer|integer[]|fun(case: table<string, any>): integer
---The blocks of a cluster. A kernel with `__cluster_dims__` needs none.
---@field cluster? bb.Extent|bb.Extent[]|fun(case: table<string, any>): bb.Extent
---The whole grid can synchronize. All its blocks must fit on the GPU at once.
---@field cooperative? boolean
---The number or name of an argument, or a list of those. It is set to zero before each call, inside
---the time, for code that adds to it with atomicAdd. As an `impl`, this is unsupported if the
---routine reads that output.
---@field zero? string|integer|(string|integer)[]
---@field tolerance? number How far its outputs may differ from those of its baseline.
---The value of each key for which it is written, or a list of values. `device` is "gpu" or "cpu".
---@field only? table<string, any>
---@field supports? bb.Supports Returns false and a reason for any other case that it cannot run.

---@class bb.KernelSpec: bb.KernelSettings
---@field source? string CUDA C++ or PTX, of up to 16 MiB.
---@field file? string A file of those, in UTF-8 or UTF-16, or a cubin of up to 256 MiB.
---A `__global__` function, or a template's instance. It is not needed if there is only one.
---@field name? string
---@field include? string|string[] Folders to search, beside the file's own and the toolkit's.
---@field options? string|string[] For the compiler, such as "--use_fast_math".
---Such as "sm_80". The default is the GPU's own, with the suffix "a" from Hopper on, or sm_90a
---without a GPU.
---@field arch? string

---What a kernel shares with the copies that `with` makes of it.
---@class bb.KernelCache
---@field arch? string The architecture that the script has asked for.
---@field codes table<string, bb.Code> By architecture and defines.
---@field loaded table<string, bb.LoadedKernel> By device and code.

---@class bb.Kernel: bb.Code
---@field name string
---@field label string
---@field settings bb.KernelSettings
---@field source_file bb.SourceFile
---@field time fun(self: bb.Kernel, settings?: table<string, any>): bb.Row init.lua adds this.
---@field private cache bb.KernelCache
local Kernel = { __name = "bb.Kernel" }

local SETTINGS = {
  "label", "device", "defines", "args", "grid", "block", "shared", "cluster", "cooperative", "zero",
  "tolerance", "only", "supports",
}
local SOURCE_FIELDS = { "source", "file", "name", "include", "options", "arch" }

---@param source bb.SourceFile
---@return string
local function only_kernel_of(source)
  local names = require("blasbench.kernel.scan_source").kernels(source.text)
  if #names ~= 1 then
    local has = names[1] and table.concat(names, ", ") or "no __global__ function"
    core.usage_error(("kernel: name is missing, and %s has %s"):format(source.file, has))
  end
  return (names[1]:gsub("<.*", ""))
end

---@param given table<string, any>
---@return bb.KernelSettings
local function settings_among(given)
  local settings = {}
  for _, name in ipairs(SETTINGS) do
    settings[name] = given[name]
  end
  return settings
end

---@param settings bb.KernelSettings
local function check_settings(settings)
  source_file.check_strings({ settings.label }, "kernel: label")
  local tolerance = settings.tolerance or 0
  if type(tolerance) ~= "number" or not (tolerance >= 0 and tolerance < math.huge) then
    core.usage_error "kernel: tolerance must be a number, 0 or more"
  elseif type(settings.cooperative or false) ~= "boolean" then
    core.usage_error "kernel: cooperative must be true or false"
  elseif settings.supports ~= nil and type(settings.supports) ~= "function" then
    core.usage_error "kernel: supports must be a function"
  end
end

---@param kernel any
---@param method string
local function check_self(kernel, method)
  if getmetatable(kernel) ~= Kernel then
    core.usage_error(("%s takes a kernel; call it with a colon"):format(method))
  end
end

---@return bb.DeviceName
function Kernel:device_name()
  local name = self.settings.device
  if name == nil then
    return session.default_devices()[1]
  end
  return math.tointeger(name) or name
end

---Reads code that came compiled. The driver tells its resources, if there is a GPU to load it on.
---@param source bb.SourceFile
---@param device bb.DeviceName
---@return bb.Code
local function read_precompiled(source, device)
  local code = require("blasbench.kernel.precompiled").kernel(source)
  if source_file.can_load_on(device) then
    local loaded <close> = core.load(session.device(device), code.image, code.symbol)
    if loaded then
      code.registers, code.stack_bytes, code.shared_bytes = loaded:resources()
    end
  end
  return code
end

---Returns the kernel's code for a device, and compiles it if that has not been done yet.
---@param name bb.DeviceName
---@param define_values table<string, string>
---@return bb.Code
function Kernel:code_for(name, define_values)
  local arch, cuda_major = source_file.target_of(name)
  arch = self.cache.arch or arch
  local source, define_list = self.source_file, defines.list(define_values)
  local id = arch .. ";" .. table.concat(define_list, ";")
  local codes = self.cache.codes
  if source.is_precompiled and (define_list[1] or source.options[1] or self.cache.arch) then
    core.usage_error(source.file .. " is compiled already, so it takes no defines, options or arch")
  elseif source.is_precompiled then
    codes[id] = codes[id] or read_precompiled(source, name)
  elseif not codes[id] then
    codes[id] = require("blasbench.kernel.compile").kernel(source, define_list, arch, cuda_major)
  end
  return codes[id]
end

---Reads the shape of a launch of this kernel.
---@param code bb.Code
---@param given table<string, any> As launch.shape takes it.
---@return integer[] shape
---@return bb.LaunchSpelling
function Kernel:shape(code, given)
  local shape, spelling = launch.shape(given, self.settings.cooperative)
  local required = code.block and select(2, launch.shape { grid = 1, block = code.block }).block
  if required and required ~= spelling.block then
    local message = "%s was compiled for a block of %s (got %s)"
    core.usage_error(message:format(self.label, required, spelling.block))
  elseif code.needs_shared and spelling.shared == 0 then
    local message = "%s uses dynamic shared memory; give its bytes as shared, or put Triton's "
      .. ".json file beside it"
    core.usage_error(message:format(self.label))
  end
  return shape, spelling
end

---@param code bb.Code
---@return bb.Callee
function Kernel:callee(code)
  return {
    label = self.label,
    parameters = code.parameters,
    hidden_pointers = code.hidden_pointers,
    zero = self.settings.zero,
  }
end

---Returns the code for the kernel's own device. A define that is an axis takes its first value.
---@return bb.Code
function Kernel:code()
  return self:code_for(self:device_name(), defines.read(defines.axis(self.settings.defines)[1]))
end

---A kernel also has the fields of its code, such as `registers`.
---@param name string
---@return any
function Kernel:__index(name)
  return rawget(Kernel, name) or self:code()[name]
end

---@return string
function Kernel:__tostring()
  local code = self:code()
  local title = ("kernel %s for %s"):format(self.label, code.arch)
  if not code.registers then
    return title
  end
  local spilled = code.spill_bytes and (" %d bytes spilled,"):format(code.spill_bytes) or ""
  local message = "%s: %d registers,%s %d bytes of shared memory"
  return message:format(title, code.registers, spilled, code.shared_bytes)
end

---Returns a copy of the kernel with other settings. It keeps the source, the compiler's options and
---the architecture.
---@param changes bb.KernelSettings
---@return bb.Kernel
function Kernel:with(changes)
  check_self(self, "with")
  values.check_fields(changes, "with", SETTINGS)
  local settings = values.merge(self.settings, changes)
  check_settings(settings)
  return setmetatable({
    source_file = self.source_file,
    cache = self.cache,
    name = self.name,
    label = settings.label or self.name,
    settings = settings,
  }, Kernel)
end

---Loads the kernel once. It stays loaded, so its __device__ variables last from launch to launch.
---@return bb.LoadedKernel
function Kernel:loaded()
  local device = session.device(self:device_name())
  local code = self:code()
  local id = ("%p %p"):format(device, code)
  if not self.cache.loaded[id] then
    local loaded, reason = core.load(device, code.image, code.symbol)
    if not loaded then
      core.runtime_error(reason --[[@as string]])
    end
    self.cache.loaded[id] = loaded
  end
  return self.cache.loaded[id]
end

---Returns the fraction of an SM's threads that blocks of this size can keep active.
---@param block? bb.Extent
---@param shared? integer
---@return number
function Kernel:occupancy(block, shared)
  check_self(self, "occupancy")
  local settings = self:with({ block = block, shared = shared }).settings
  local shape = launch.shape { grid = 1, block = settings.block, shared = settings.shared }
  local occupancy, reason = self:loaded():occupancy(shape)
  if not occupancy then
    return core.usage_error(self.label .. ": " .. reason)
  end
  return occupancy
end

---Queues one launch. The overrides may have any of the kernel's settings, and `stream`.
---@param overrides? bb.KernelSettings|{ stream?: bb.Stream }
function Kernel:launch(overrides)
  check_self(self, "launch")
  values.check_fields(overrides or {}, "launch", SETTINGS, { "stream" })
  local kernel = self:with(settings_among(overrides or {}))
  local settings = kernel.settings
  for _, name in ipairs { "grid", "block", "cluster" } do
    if type(settings[name]) == "table" then
      local message = "launch takes one %s, such as 256 or '16x16'; a list is an axis"
      core.usage_error(message:format(name))
    end
  end
  local code = kernel:code()
  local shape = kernel:shape(code, settings)
  local layout = assert(arguments.lay_out(kernel:callee(code), settings.args or {}))
  local bound <close> = kernel:loaded():bind(shape, layout.arguments)
  bound:run(overrides and overrides.stream)
end

---Returns a sweep's description of one timed launch. init.lua makes `time` from this.
---@param overrides? table<string, any> A kernel's settings, and keys such as `mode`.
---@return bb.Sweep
function Kernel:timed_case(overrides)
  check_self(self, "time")
  if type(overrides or {}) ~= "table" then
    core.usage_error "time takes a table, such as { grid = 64, block = 256, args = { x } }"
  end
  local case = values.merge({ routine = core.custom_kernel_routine.name }, overrides)
  case.impl = self:with(settings_among(case))
  for _, name in ipairs(SETTINGS) do
    case[name] = nil
  end
  case.device = case.impl:device_name()
  return case
end

---Returns whether two kernels have the same PTX, ignoring names and register numbers.
---@param other bb.Kernel
---@return boolean
function Kernel:same_code(other)
  check_self(self, "same_code")
  check_self(other, "same_code")
  return self.ptx_hash == other.ptx_hash and self:diff(other) == ""
end

---Returns the lines in which their PTX differs, ignoring names and register numbers.
---@param other bb.Kernel
---@return string
function Kernel:diff(other)
  check_self(self, "diff")
  check_self(other, "diff")
  return require("blasbench.kernel.ptx").difference(self.lines, other.lines)
end

---Compiles a kernel, or reads one that is compiled.
---@param spec bb.KernelSpec|string A string is the source code.
---@return bb.Kernel
function Kernel.new(spec)
  options.check_common()
  if type(spec) == "string" then
    spec = { source = spec }
  end
  values.check_fields(spec, "kernel", SOURCE_FIELDS, SETTINGS)
  ---@cast spec bb.KernelSpec
  local source = source_file.read(spec, spec.name, "kernel")
  if not source.is_precompiled then
    source.name = source.name or only_kernel_of(source)
  end
  local cache = { arch = spec.arch, codes = {}, loaded = {} }
  local bare = { source_file = source, cache = cache, name = source.name or "", settings = {} }
  local kernel = setmetatable(bare, Kernel):with(settings_among(spec))
  local code = kernel:code() -- Compile now, so that errors are raised here.
  kernel.name = source.name or require("blasbench.kernel.symbols").plain_name(code.symbol)
  return kernel:with { block = spec.block or code.block, shared = spec.shared or code.shared }
end

return Kernel
