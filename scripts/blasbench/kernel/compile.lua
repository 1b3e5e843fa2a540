-- From a source and a kernel's name to its machine code, with NVRTC.
local core = require "blasbench.core"
local explain = require "blasbench.kernel.diagnostics"
local host_code = require "blasbench.kernel.strip_host"
local ptx = require "blasbench.kernel.ptx"
local signature = require "blasbench.kernel.signature"
local stub_headers = require "blasbench.kernel.stub_headers"

local compile = {}

---@class bb.SourceFile
---@field text string
---@field file string
---@field name string
---@field include string[]
---@field options string[]

---@class bb.Code
---@field image userdata
---@field symbol string
---@field arch string
---@field ptx string
---@field lines string[] of the PTX, with names and register numbers set aside
---@field ptx_hash string of those, and of the options, since some act after PTX
---@field left_out? string the lines that were taken for host code
---@field parameters bb.Parameter[]
---@field registers integer
---@field spill_bytes integer
---@field stack_bytes integer
---@field shared_bytes integer
---@field log string

local MAX_TRIES = 50

---@param unit bb.SourceFile
---@param defines string[]
---@param arch string
---@param generation integer
---@return string[]
local function options_for(unit, defines, arch, generation)
  local path, version = core.compiler(generation)
  local options = { "--gpu-architecture=" .. arch, "--ptxas-options=-v", "-default-device" }
  -- Code that comes from the cache has no report of its registers.
  options[#options + 1] = version >= 12090 and "--no-cache" or nil
  for _, define in ipairs(defines) do
    options[#options + 1] = "-D" .. define
  end
  local folders = table.move(unit.include, 1, #unit.include, 1, {})
  for _, toolkit in ipairs {
    path:match "^(.*)/[^/]*/[^/]*$",
    os.getenv "CUDA_HOME" or "/usr/local/cuda",
    "/usr/local/cuda",
  } do
    if core.file_size(toolkit .. "/include/cuda_fp16.h") then
      table.move({ toolkit .. "/include", toolkit .. "/include/cccl" }, 1, 2, #folders + 1, folders)
      break
    end
  end
  for _, folder in ipairs(folders) do
    options[#options + 1] = "-I" .. folder
  end
  return table.move(unit.options, 1, #unit.options, #options + 1, options)
end

---The lines of a file that have errors. An assertion that fails is no sign of host code.
---@param log string
---@param file string
---@return integer[]
local function faulty_lines(log, file)
  local lines = {}
  for name, line, why in ("\n" .. log):gmatch "\n([^\n]-)%((%d+)%): [%a ]*error([^\n]*)" do
    local counts = name == file and not why:find "static assertion failed"
    lines[#lines + 1] = counts and math.tointeger(line) or nil
  end
  return lines
end

---@param code table<string, any> gets what ptxas has reported of its kernel
local function read_resources(code)
  local _, at = code.log:find("entry function '" .. code.symbol .. "'", 1, true)
  local report = at and code.log:match("^.-Used %d+ registers[^\n]*", at)
  if not report then
    core.usage_error(
      "NVRTC gave no report of the kernel's registers; leave out the option that hides it"
    )
  end
  code.registers = math.tointeger(report:match "Used (%d+) registers")
  code.spill_bytes = math.tointeger(report:match "(%d+) bytes spill stores") or 0
  code.stack_bytes = math.tointeger(report:match "(%d+) bytes stack frame") or 0
  code.shared_bytes = math.tointeger(report:match "(%d+) bytes smem") or 0
end

---@param code table<string, any> as core.compile has made it
---@param unit bb.SourceFile
---@param arch string
---@return bb.Code
local function complete(code, unit, arch)
  code.arch, code.parameters = arch, signature.read(code.ptx)
  code.ptx, code.lines = ptx.of_kernel(code.ptx, code.symbol)
  read_resources(code)
  code.ptx_hash =
    ptx.hash(arch .. table.concat(code.lines, "\n") .. table.concat(unit.options, "\n"))
  return code
end

---@param items bb.Item[]
---@return string?
local function lines_of(items)
  table.sort(items, function(a, b)
    return a.first_line < b.first_line
  end)
  local ranges = {}
  for index, item in ipairs(items) do
    local first, last = item.first_line, item.last_line
    ranges[index] = first .. (last > first and "-" .. last or "")
  end
  return ranges[1] and table.concat(ranges, ", ")
end

---Compiles, and leaves out host code for as long as that helps.
---@param unit bb.SourceFile
---@param text string
---@param options string[]
---@param generation integer
---@return table<string, any> as core.compile has made it
local function attempt(unit, text, options, generation)
  local request = { file = unit.file, kernel = unit.name, options = options }
  request.stub_headers = stub_headers.names(text)
  local left_out, made, int64 = {}, {}, "long"
  for _ = 1, MAX_TRIES do
    request.stub_header_text = stub_headers.text:gsub("BLASBENCH_INT64", int64)
    request.text = text .. "\n" .. signature.code(unit.name)
    made = core.compile(generation, request)
    made.log, made.left_out = made.log or "", lines_of(left_out)
    local before = text
    -- int64_t is a long on Linux, but a long long in the toolkit's headers for NVRTC.
    if int64 == "long" and made.log:find 'redeclaration of type name "u?int64_t"' then
      int64 = "long long"
    elseif not made.ptx then
      text = host_code.remove(text, faulty_lines(made.log, unit.file), unit.name, left_out)
      if text == before then
        break
      end
    else
      break
    end
  end
  return made
end

---@param unit bb.SourceFile
---@param defines string[] each as NAME=VALUE
---@param arch string
---@param generation integer of the newest CUDA whose code the driver can load
---@return bb.Code
function compile.kernel(unit, defines, arch, generation)
  local options = options_for(unit, defines, arch, generation)
  local made = attempt(unit, unit.text, options, generation)
  if made.image then
    return complete(made, unit, arch)
  elseif made.ptx then
    core.usage_error "the options leave no machine code; arch must be one such as sm_90"
  end
  return core.usage_error(explain.failure(unit, made.log, function(text)
    return attempt(unit, text, options, generation).image ~= nil
  end))
end

return compile
