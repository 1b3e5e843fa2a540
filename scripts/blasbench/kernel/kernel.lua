-- The object that bb.kernel returns. docs/kernels.md is its manual.
-- Most runs have no kernel, so the modules that scan and compile one are loaded only when needed.
local catalog = require "blasbench.schema.catalog"
local core = require "blasbench.core"
local defines = require "blasbench.kernel.defines"
local encoding = require "blasbench.util.encoding"
local files = require "blasbench.util.files"
local launch = require "blasbench.kernel.launch"
local options = require "blasbench.run.options"
local session = require "blasbench.run.session"
local text = require "blasbench.util.text"
local values = require "blasbench.util.values"

---@class bb.KernelSettings
---@field label? string Its `impl` in rows. The default is its name.
---@field device? bb.DeviceName
---@field defines? string|table
---@field args? any[]|fun(case: table<string, any>): any[]
---@field grid? bb.Extent|bb.Extent[]|fun(case: table<string, any>): bb.Extent
---@field block? bb.Extent|bb.Extent[]|fun(case: table<string, any>): bb.Extent
---@field shared? integer|integer[]|fun(case: table<string, any>): integer
---@field tolerance? number

---@class bb.KernelSpec: bb.KernelSettings
---@field source? string
---@field file? string
---@field name? string
---@field include? string|string[]
---@field options? string|string[]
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

---Without a GPU, a kernel is compiled for this architecture, and any version of NVRTC will do.
local DEFAULT_ARCH, ANY_CUDA_MAJOR = "sm_90a", 99
local MAX_SOURCE_BYTES = 16 << 20

local SETTINGS = { "label", "device", "defines", "args", "grid", "block", "shared", "tolerance" }
local SOURCE_FIELDS = { "source", "file", "name", "include", "options", "arch" }

---@param given any
---@param function_name string
---@param ... string[] Lists of the fields that it may have.
local function check_fields(given, function_name, ...)
  if type(given) ~= "table" then
    core.usage_error(function_name .. " takes a table of named values")
  end
  local known, is_known = {}, {}
  for _, list in ipairs { ... } do
    for _, name in ipairs(list) do
      table.insert(known, name)
      is_known[name] = true
    end
  end
  for name in pairs(given) do
    if not is_known[name] then
      local advice = "it takes " .. table.concat(known, ", ")
      core.usage_error(function_name .. ": " .. text.unknown("field", name, known, advice))
    end
  end
end

---Checks a string or a list of strings, and returns it as a new list.
---@param value any
---@param name string
---@return string[]
local function check_strings(value, name)
  local list = type(value) == "table" and table.move(value, 1, #value, 1, {}) or { value }
  for _, item in ipairs(list) do
    if type(item) ~= "string" or item:find "%c" then
      core.usage_error(("kernel: %s must be text on one line"):format(name))
    end
  end
  return list
end

---@param spec bb.KernelSpec
---@return string
local function read_source(spec)
  local content = spec.source
  if (content == nil) == (spec.file == nil) or type(content or spec.file) ~= "string" then
    core.usage_error "kernel takes either source, which is the code, or file, which is its path"
  elseif spec.file then
    local file <close> = files.open(spec.file)
    content = file:read(MAX_SOURCE_BYTES + 1) or ""
  end
  ---@cast content string
  if #content > MAX_SOURCE_BYTES then
    core.usage_error "a kernel's source can be at most 16 MiB"
  end
  content = encoding.decode(content)
  if content:find "\0" then
    core.usage_error((spec.file or "the source") .. " is not text")
  end
  -- Code that is copied from a web page is often indented with non-breaking spaces.
  return (content:gsub("\u{A0}", " "))
end

---@param spec bb.KernelSpec
---@return bb.SourceFile
local function source_file_of(spec)
  local source_file = {
    text = read_source(spec),
    file = spec.file or "(source)",
    name = check_strings({ spec.name }, "name")[1],
    include = check_strings(spec.include, "include"),
    options = check_strings(spec.options, "options"),
  }
  table.insert(source_file.include, 1, source_file.file:match "^(.*)/" or ".")
  if not source_file.name then
    local names = require("blasbench.kernel.scan_source").kernels(source_file.text)
    if #names ~= 1 then
      local has = names[1] and table.concat(names, ", ") or "no __global__ function"
      core.usage_error(("kernel: name is missing, and %s has %s"):format(source_file.file, has))
    end
    source_file.name = names[1]:gsub("<.*", "")
  end
  return source_file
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
  check_strings({ settings.label }, "label")
  local tolerance = settings.tolerance or 0
  if type(tolerance) ~= "number" or not (tolerance >= 0 and tolerance < math.huge) then
    core.usage_error "kernel: tolerance must be a number, 0 or more"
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

---Returns the kernel's code for a device, and compiles it if that has not been done yet.
---@param name bb.DeviceName
---@param define_values table<string, string>
---@return bb.Code
function Kernel:code_for(name, define_values)
  local arch, cuda_major = DEFAULT_ARCH, ANY_CUDA_MAJOR
  if not session.run.settings.dry_run and catalog.capabilities(name).runs_cuda_kernels then
    local info = session.device(name):info()
    local number = math.tointeger(info.capability:gsub("%.", ""))
    -- With the suffix, a kernel may use the instructions that only this architecture has.
    arch = "sm_" .. number .. (number >= 90 and "a" or "")
    cuda_major = math.tointeger(info.cuda_version:match "%d+") or ANY_CUDA_MAJOR
  end
  arch = self.cache.arch or arch
  local define_list = defines.list(define_values)
  local id = arch .. ";" .. table.concat(define_list, ";")
  local codes = self.cache.codes
  if not codes[id] then
    local compile = require "blasbench.kernel.compile"
    codes[id] = compile.kernel(self.source_file, define_list, arch, cuda_major)
  end
  return codes[id]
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
  local message = "kernel %s for %s: %d registers, %d bytes spilled, %d bytes of shared memory"
  return message:format(self.label, code.arch, code.registers, code.spill_bytes, code.shared_bytes)
end

---Returns a copy of the kernel with other settings.
---@param changes bb.KernelSettings
---@return bb.Kernel
function Kernel:with(changes)
  check_self(self, "with")
  check_fields(changes, "with", SETTINGS)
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
    local loaded, reason = core.load(device, code.image)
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

---Queues one launch.
---@param overrides? bb.KernelSettings|{ stream?: bb.Stream }
function Kernel:launch(overrides)
  check_self(self, "launch")
  check_fields(overrides or {}, "launch", SETTINGS, { "stream" })
  local kernel = self:with(settings_among(overrides or {}))
  local settings = kernel.settings
  for _, name in ipairs { "grid", "block" } do
    if type(settings[name]) == "table" then
      local message = "launch takes one %s, such as 256 or '16x16'; a list is an axis"
      core.usage_error(message:format(name))
    end
  end
  local shape = launch.shape(settings)
  local layout = assert(launch.lay_out(kernel:code(), kernel.label, settings.args or {}))
  local bound <close> = kernel:loaded():bind(shape, layout.bytes, layout.references)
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

---Compiles a kernel.
---@param spec bb.KernelSpec|string A string is the source code.
---@return bb.Kernel
function Kernel.new(spec)
  options.check_common()
  if type(spec) == "string" then
    spec = { source = spec }
  end
  check_fields(spec, "kernel", SOURCE_FIELDS, SETTINGS)
  ---@cast spec bb.KernelSpec
  if spec.arch ~= nil and not tostring(spec.arch):find "^sm_%d+%l?$" then
    core.usage_error(("kernel: arch must be one such as sm_90 (got %s)"):format(spec.arch))
  end
  local source_file = source_file_of(spec)
  local cache = { arch = spec.arch, codes = {}, loaded = {} }
  local bare = { source_file = source_file, cache = cache, name = source_file.name, settings = {} }
  local kernel = setmetatable(bare, Kernel):with(settings_among(spec))
  kernel:code() -- Compile now, so that errors are raised here.
  return kernel
end

return Kernel
