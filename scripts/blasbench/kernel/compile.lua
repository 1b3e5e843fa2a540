-- Compiles one kernel of a source file to machine code, with NVRTC.
local core = require "blasbench.core"
local diagnostics = require "blasbench.kernel.diagnostics"
local ptx = require "blasbench.kernel.ptx"
local signature = require "blasbench.kernel.signature"
local strip_host = require "blasbench.kernel.strip_host"
local stub_headers = require "blasbench.kernel.stub_headers"

local compile = {}

---@class bb.SourceFile
---@field text string
---@field file string
---@field name string The kernel's name.
---@field include string[]
---@field options string[]

---@class bb.Code
---@field image userdata
---@field symbol string
---@field arch string
---@field ptx string
---@field lines string[] The lines of the PTX, with names and register numbers normalized.
---@field ptx_hash string A hash of `lines`, and of the options, since some affect only ptxas.
---@field left_out? string The numbers of the lines that were removed as host code.
---@field parameters bb.Parameter[]
---@field registers integer
---@field spill_bytes integer
---@field stack_bytes integer
---@field shared_bytes integer
---@field log string

local MAX_TRIES = 50

---@param source bb.SourceFile
---@param defines string[]
---@param arch string
---@param cuda_major integer
---@return string[]
local function options_for(source, defines, arch, cuda_major)
  local path, version = core.compiler(cuda_major)
  local options = { "--gpu-architecture=" .. arch, "--ptxas-options=-v", "-default-device" }
  -- NVRTC 12.9 and later have a cache, and code from there comes without ptxas's report.
  if version >= 12090 then
    options[#options + 1] = "--no-cache"
  end
  for _, define in ipairs(defines) do
    options[#options + 1] = "-D" .. define
  end
  local folders = table.move(source.include, 1, #source.include, 1, {})
  -- Prefer the headers of the toolkit that this NVRTC belongs to.
  local toolkits = {}
  toolkits[1] = path:match "^(.*)/[^/]*/[^/]*$"
  toolkits[#toolkits + 1] = os.getenv "CUDA_HOME"
  toolkits[#toolkits + 1] = "/usr/local/cuda"
  for _, toolkit in ipairs(toolkits) do
    if core.file_size(toolkit .. "/include/cuda_fp16.h") then
      table.insert(folders, toolkit .. "/include")
      table.insert(folders, toolkit .. "/include/cccl")
      break
    end
  end
  for _, folder in ipairs(folders) do
    options[#options + 1] = "-I" .. folder
  end
  return table.move(source.options, 1, #source.options, #options + 1, options)
end

---Returns the numbers of a file's lines that have errors. A failed static_assert is left out, since
---it does not indicate host code.
---@param log string
---@param file string
---@return integer[]
local function error_lines(log, file)
  local lines = {}
  for name, line, why in ("\n" .. log):gmatch "\n([^\n]-)%((%d+)%): [%a ]*error([^\n]*)" do
    if name == file and not why:find "static assertion failed" then
      lines[#lines + 1] = math.tointeger(line)
    end
  end
  return lines
end

---Sets the kernel's registers and memory use, from ptxas's report in the log.
---@param code table<string, any>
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

---@param code table<string, any> The result of core.compile.
---@param source bb.SourceFile
---@param arch string
---@return bb.Code
local function complete(code, source, arch)
  code.arch, code.parameters = arch, signature.read(code.ptx)
  code.ptx, code.lines = ptx.of_kernel(code.ptx, code.symbol)
  read_resources(code)
  code.ptx_hash =
    ptx.hash(arch .. table.concat(code.lines, "\n") .. table.concat(source.options, "\n"))
  return code
end

---Returns the lines of some declarations, as in "1, 2, 9-11", or nil if there are none.
---@param declarations bb.Declaration[]
---@return string?
local function line_ranges(declarations)
  table.sort(declarations, function(a, b)
    return a.first_line < b.first_line
  end)
  local ranges = {}
  for index, declaration in ipairs(declarations) do
    local first, last = declaration.first_line, declaration.last_line
    ranges[index] = first .. (last > first and "-" .. last or "")
  end
  return ranges[1] and table.concat(ranges, ", ")
end

---Compiles a text. After a failure it removes host code and tries again, as long as that helps.
---@param source bb.SourceFile
---@param text string
---@param options string[]
---@param cuda_major integer
---@return table<string, any> result The last result of core.compile.
local function compile_text(source, text, options, cuda_major)
  local request = { file = source.file, kernel = source.name, options = options }
  request.stub_headers = stub_headers.names(text)
  local left_out, result = {}, {}
  local int64 = "long"
  for _ = 1, MAX_TRIES do
    request.stub_header_text = stub_headers.text:gsub("BLASBENCH_INT64", int64)
    request.text = text .. "\n" .. signature.code(source.name)
    result = core.compile(cuda_major, request)
    result.log = result.log or ""
    result.left_out = line_ranges(left_out)
    -- int64_t is a long on Linux, but a long long in the toolkit's headers for NVRTC.
    if int64 == "long" and result.log:find 'redeclaration of type name "u?int64_t"' then
      int64 = "long long"
    elseif result.ptx then
      break
    else
      local lines = error_lines(result.log, source.file)
      local stripped = strip_host.remove(text, lines, source.name, left_out)
      if stripped == text then
        break
      end
      text = stripped
    end
  end
  return result
end

---@param source bb.SourceFile
---@param defines string[] Each is NAME=VALUE.
---@param arch string
---@param cuda_major integer The newest major version of CUDA whose code the driver can load.
---@return bb.Code
function compile.kernel(source, defines, arch, cuda_major)
  local options = options_for(source, defines, arch, cuda_major)
  local result = compile_text(source, source.text, options, cuda_major)
  if result.image then
    return complete(result, source, arch)
  elseif result.ptx then
    core.usage_error "the options leave no machine code; arch must be one such as sm_90"
  end
  return core.usage_error(diagnostics.explain(source, result.log, function(text)
    return compile_text(source, text, options, cuda_major).image ~= nil
  end))
end

return compile
