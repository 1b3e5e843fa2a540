-- Compiles one kernel of a source file to machine code. NVRTC is tried first, because it is fast
-- and needs no host compiler. What it cannot compile goes to nvcc, if that is installed.
local core = require "blasbench.core"
local diagnostics = require "blasbench.kernel.diagnostics"
local files = require "blasbench.util.files"
local nvcc = require "blasbench.kernel.nvcc"
local ptx = require "blasbench.kernel.ptx"
local signature = require "blasbench.kernel.signature"
local strip_host = require "blasbench.kernel.strip_host"
local stub_headers = require "blasbench.kernel.stub_headers"

local compile = {}

---@class bb.Code
---@field image string A cubin, or PTX.
---@field compiler? "NVRTC"|"nvcc" NVRTC or nvcc, or nil for code that came compiled.
---@field symbol string Its name in the PTX.
---@field arch string The architecture for which it was compiled.
---@field ptx string Its own PTX.
---@field lines string[] The lines of the PTX, with names and register numbers normalized.
---@field ptx_hash string A hash of `lines`, and of the options, since some affect only ptxas.
---@field left_out? string The numbers of the lines that were removed as host code.
---Each has `bytes`, `offset` and `pointer`. `kind`, `element_bytes` and `const` describe it, or
---what it points to.
---@field parameters bb.Parameter[]
---For each thread. Of code that came compiled, only a GPU tells this and the next three.
---@field registers? integer
---@field spill_bytes? integer For each thread.
---@field stack_bytes? integer For each thread.
---@field shared_bytes? integer The shared memory that it declares.
---@field log string What the compiler said.
---@field block? string The only block with which it can be launched.
---@field shared? integer The dynamic shared memory that its metadata asks for.
---@field needs_shared? boolean It uses dynamic shared memory, but has no metadata.
---@field hidden_pointers? integer As in bb.Callee.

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
---@return boolean has_header_errors
local function error_lines(log, file)
  local lines, has_header_errors = {}, false
  for name, line, why in ("\n" .. log):gmatch "\n([^\n]-)%((%d+)%): [%a ]*error([^\n]*)" do
    if name == file and not why:find "static assertion failed" then
      lines[#lines + 1] = math.tointeger(line)
    elseif name ~= file and name ~= signature.FILE and name ~= "__nv_name_map" then
      has_header_errors = true
    end
  end
  return lines, has_header_errors
end

---Sets the kernel's registers and memory use, from ptxas's report in the log.
---@param code table<string, any>
local function read_resources(code)
  local _, at = code.log:find("entry function '" .. code.symbol .. "'", 1, true)
  local report = at and code.log:match("^.-Used %d+ registers[^\n]*", at)
  if not report then
    local message = "%s did not report the kernel's registers; leave out the option that hides them"
    core.usage_error(message:format(code.compiler))
  end
  code.registers = math.tointeger(report:match "Used (%d+) registers")
  code.spill_bytes = math.tointeger(report:match "(%d+) bytes spill stores") or 0
  code.stack_bytes = math.tointeger(report:match "(%d+) bytes stack frame") or 0
  code.shared_bytes = math.tointeger(report:match "(%d+) bytes smem") or 0
end

---@param code table<string, any> It has `compiler`, `image`, `symbol`, `ptx` and `log`.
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

---Compiles with NVRTC. After a failure it removes host code and tries again, as long as that helps.
---@param source bb.SourceFile
---@param options string[]
---@param cuda_major integer
---@param has_nvcc boolean If so, errors in a header end the attempts at once.
---@return table<string, any> result The last result of core.compile.
local function with_nvrtc(source, options, cuda_major, has_nvcc)
  local text, left_out, result = source.text, {}, {}
  local request = { file = source.file, kernel = source.name, options = options }
  request.stub_headers = stub_headers.names(text)
  local int64 = "long"
  for _ = 1, MAX_TRIES do
    request.stub_header_text = stub_headers.text(text, int64)
    request.text = text .. "\n" .. signature.code(source.name, "__device__")
    result = core.compile(cuda_major, request)
    result.compiler, result.log = "NVRTC", result.log or ""
    result.left_out = line_ranges(left_out)
    local lines, has_header_errors = error_lines(result.log, source.file)
    -- int64_t is a long on Linux, but a long long in the toolkit's headers for NVRTC.
    if int64 == "long" and result.log:find 'redeclaration of type name "u?int64_t"' then
      int64 = "long long"
    elseif result.ptx or (has_header_errors and has_nvcc) then
      break
    else
      local stripped = strip_host.remove(text, lines, source.name, left_out)
      if stripped == text then
        break
      end
      text = stripped
    end
  end
  return result
end

---This variable makes nvcc instantiate the kernel, and name its symbol in the PTX.
local ADDRESS_VARIABLE = "__device__ auto bb_kernel = &%s;\n"
local ADDRESS_PATTERN = "\n[^\n]-%.u64 bb_kernel = ([%w_$]+);"

---@param run bb.NvccRun
---@param folder string
---@return boolean
local function build_cubin(run, folder)
  if not run { "-ptx", "-o", folder .. "/whole.ptx" } then
    return false
  end
  -- The module that is loaded has no use for the kernel's address.
  local module = files.read(folder .. "/whole.ptx"):gsub(ADDRESS_PATTERN, "")
  files.write(folder .. "/kernel.ptx", module)
  return run({ "-cubin", "-Xptxas=-v", "-o", folder .. "/kernel.cubin" }, "kernel.ptx")
end

---@param program string
---@param source bb.SourceFile
---@param defines string[]
---@param arch string
---@return table<string, any> result It has the fields that core.compile gives.
local function with_nvcc(program, source, defines, arch)
  local appended = signature.code(source.name, "__device__") .. ADDRESS_VARIABLE:format(source.name)
  local folder, log = nvcc.build(program, {
    kind = "kernel",
    text = source.text .. "\n" .. appended,
    source = source,
    defines = defines,
    arch = arch,
    build = build_cubin,
  })
  local result = { compiler = "nvcc", log = log }
  if folder then
    result.ptx = files.read(folder .. "/whole.ptx")
    result.symbol = result.ptx:match(ADDRESS_PATTERN) or ""
    result.image = files.read(folder .. "/kernel.cubin")
  end
  -- The name may be that of a function for the device.
  if folder and not result.ptx:find(".entry " .. result.symbol .. "(", 1, true) then
    return { log = signature.FILE .. "(1): error: it is no kernel" }
  end
  return result
end

---@param source bb.SourceFile
---@param defines string[] Each is NAME=VALUE.
---@param arch string
---@param cuda_major integer The newest major version of CUDA whose code the driver can load.
---@return bb.Code
function compile.kernel(source, defines, arch, cuda_major)
  local program, result = nvcc.find(), {}
  if not program or pcall(core.compiler, cuda_major) then
    local options = options_for(source, defines, arch, cuda_major)
    result = with_nvrtc(source, options, cuda_major, program ~= nil)
  end
  if program and not result.ptx then
    result = with_nvcc(program, source, defines, arch)
  end
  if result.image then
    return complete(result, source, arch)
  elseif result.ptx then
    core.usage_error "the options leave no machine code; arch must be one such as sm_90"
  end
  local message = diagnostics.explain(source, result.log, "kernel")
  if not program and message:find "\n" then
    message = message .. "\nThis is NVRTC, which compiles no host code. If the errors are in such "
      .. "code, take it out, or install nvcc."
  end
  return core.usage_error(message)
end

return compile
