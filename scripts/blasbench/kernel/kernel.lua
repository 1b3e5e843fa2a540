-- What bb.kernel returns. docs/kernels.md is its manual.
-- Most runs have no kernel, so what reads and compiles one is required where it is used.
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
---@field label? string its `impl` in rows; the name unless given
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

---@class bb.Kernel: bb.Code
---@field name string
---@field label string
---@field settings bb.KernelSettings
---@field unit bb.SourceFile
---@field private made { arch?: string, codes: table<string, bb.Code>, loaded: table<string, any> }
local Kernel = { __name = "bb.Kernel" }

---Without a card, code is made for this.
local DEFAULT_ARCH, NEWEST = "sm_90a", 99
local MAX_SOURCE_BYTES = 16 << 20

local SETTINGS = { "label", "device", "defines", "args", "grid", "block", "shared", "tolerance" }
local OF_SOURCE = { "source", "file", "name", "include", "options", "arch" }

---@param given any
---@param what string
---@param ... string[] the fields that it may have
local function check_fields(given, what, ...)
  if type(given) ~= "table" then
    core.usage_error(what .. " takes a table of named values")
  end
  local known, is_known = {}, {}
  for _, list in ipairs { ... } do
    for _, name in ipairs(list) do
      known[#known + 1], is_known[name] = name, true
    end
  end
  for name in pairs(given) do
    if not is_known[name] then
      local advice = "it takes " .. table.concat(known, ", ")
      core.usage_error(what .. ": " .. text.unknown("field", name, known, advice))
    end
  end
end

---@param value any
---@param name string
---@return string[]
local function strings(value, name)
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
  -- Code that is copied from a web page is often indented with spaces that do not break.
  return (content:gsub("\u{A0}", " "))
end

---@param spec bb.KernelSpec
---@return bb.SourceFile
local function unit_of(spec)
  local unit = {
    text = read_source(spec),
    file = spec.file or "(source)",
    name = strings({ spec.name }, "name")[1],
    include = strings(spec.include, "include"),
    options = strings(spec.options, "options"),
  }
  table.insert(unit.include, 1, unit.file:match "^(.*)/" or ".")
  if not unit.name then
    local names = require("blasbench.kernel.scan_source").kernels(unit.text)
    if #names ~= 1 then
      local has = names[1] and table.concat(names, ", ") or "no __global__ function"
      core.usage_error(("kernel: name is missing, and %s has %s"):format(unit.file, has))
    end
    unit.name = names[1]:gsub("<.*", "")
  end
  return unit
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
  strings({ settings.label }, "label")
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

---The code for a device, with some defines.
---@param name bb.DeviceName
---@param map table<string, string>
---@return bb.Code
function Kernel:code_for(name, map)
  local arch, generation = DEFAULT_ARCH, NEWEST
  if not session.run.settings.dry_run and catalog.capabilities(name).runs_cuda_kernels then
    local info = session.device(name):info()
    local number = math.tointeger(info.capability:gsub("%.", ""))
    -- With the suffix, a kernel may use the instructions that only this card has.
    arch = "sm_" .. number .. (number >= 90 and "a" or "")
    generation = math.tointeger(info.cuda_version:match "%d+") or NEWEST
  end
  local list, codes = defines.list(map), self.made.codes
  arch = self.made.arch or arch
  local key = arch .. ";" .. table.concat(list, ";")
  codes[key] = codes[key]
    or require("blasbench.kernel.compile").kernel(self.unit, list, arch, generation)
  return codes[key]
end

---Where defines are axes, this is the code with their first values.
---@return bb.Code
function Kernel:code()
  return self:code_for(self:device_name(), defines.read(defines.axis(self.settings.defines)[1]))
end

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

---The same kernel with other settings.
---@param changes bb.KernelSettings
---@return bb.Kernel
function Kernel:with(changes)
  check_self(self, "with")
  check_fields(changes, "with", SETTINGS)
  local settings = values.merge(self.settings, changes)
  check_settings(settings)
  local copy = { unit = self.unit, made = self.made, name = self.name, settings = settings }
  copy.label = settings.label or self.name
  return setmetatable(copy, Kernel)
end

---It stays loaded, so that its __device__ variables last from launch to launch.
---@return bb.Loaded
function Kernel:loaded()
  local device, code, loaded = session.device(self:device_name()), self:code(), self.made.loaded
  local key = ("%p %p"):format(device, code)
  if not loaded[key] then
    local kernel, refusal = core.load(device, code.image)
    loaded[key] = kernel or core.runtime_error(refusal --[[@as string]])
  end
  return loaded[key]
end

---The share of a multiprocessor's threads that such blocks can keep busy.
---@param block? bb.Extent
---@param shared? integer
---@return number
function Kernel:occupancy(block, shared)
  check_self(self, "occupancy")
  local settings = self:with({ block = block, shared = shared }).settings
  local shape = launch.shape { grid = 1, block = settings.block, shared = settings.shared }
  local share, limit = self:loaded():occupancy(shape)
  return share or core.usage_error(self.label .. ": " .. limit)
end

---Queues one launch.
---@param how? bb.KernelSettings|{ stream?: bb.Stream }
function Kernel:launch(how)
  check_self(self, "launch")
  check_fields(how or {}, "launch", SETTINGS, { "stream" })
  local kernel = self:with(settings_among(how or {}))
  local settings = kernel.settings
  for _, name in ipairs { "grid", "block" } do
    if type(settings[name]) == "table" then
      local message = "launch takes one %s, such as 256 or '16x16'; a list is an axis"
      core.usage_error(message:format(name))
    end
  end
  local shape = launch.shape(settings)
  local layout = assert(launch.lay_out(kernel:code(), kernel.label, settings.args or {}))
  local bound <close> = kernel:loaded():bind(shape, layout.bytes, layout.others)
  bound:run(how and how.stream)
end

---Returns a sweep's description of one timed launch. init.lua makes `time` from this.
---@param how? table<string, any> A kernel's settings, and keys such as `mode`.
---@return bb.Sweep
function Kernel:timed_case(how)
  check_self(self, "time")
  if type(how or {}) ~= "table" then
    core.usage_error "time takes a table, such as { grid = 64, block = 256, args = { x } }"
  end
  local case = values.merge({ routine = core.custom_kernel_routine.name }, how)
  case.impl = self:with(settings_among(case))
  for _, name in ipairs(SETTINGS) do
    case[name] = nil
  end
  case.device = case.impl:device_name()
  return case
end

---Whether two kernels' PTX is the same, with names and register numbers set aside.
---@param other bb.Kernel
---@return boolean
function Kernel:same_code(other)
  check_self(self, "same_code")
  check_self(other, "same_code")
  return self.ptx_hash == other.ptx_hash and self:diff(other) == ""
end

---The lines of that PTX in which they differ.
---@param other bb.Kernel
---@return string
function Kernel:diff(other)
  check_self(self, "diff")
  check_self(other, "diff")
  return require("blasbench.kernel.ptx").difference(self.lines, other.lines)
end

---Compiles a kernel.
---@param spec bb.KernelSpec|string a string is the source
---@return bb.Kernel
function Kernel.new(spec)
  options.check_common()
  spec = type(spec) == "string" and { source = spec } or spec
  check_fields(spec, "kernel", OF_SOURCE, SETTINGS)
  ---@cast spec bb.KernelSpec
  if spec.arch ~= nil and not tostring(spec.arch):find "^sm_%d+%l?$" then
    core.usage_error(("kernel: arch must be one such as sm_90 (got %s)"):format(spec.arch))
  end
  local unit = unit_of(spec)
  local made = { arch = spec.arch, codes = {}, loaded = {} }
  local bare = { unit = unit, made = made, name = unit.name, settings = {} }
  local kernel = setmetatable(bare, Kernel):with(settings_among(spec))
  kernel:code()
  return kernel
end

return Kernel
