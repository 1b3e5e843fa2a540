-- From a source and a kernel's name to its machine code, with NVRTC.
local core = require "blasbench.core"
local ptx = require "blasbench.kernel.ptx"
local signature = require "blasbench.kernel.signature"
local source = require "blasbench.kernel.source"
local text = require "blasbench.text"

local compile = {}

---@class bb.Unit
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
---@field ptx_hash string of those, and of the options that act after PTX
---@field parameters bb.Parameter[]
---@field registers integer
---@field spill_bytes integer
---@field stack_bytes integer
---@field shared_bytes integer
---@field log string

---NVRTC has none of the host's headers. It has built in most of what device code uses of these,
---and STAND_IN is the rest.
local STAND_INS = {}
for name in ([[
assert.h ctype.h errno.h fcntl.h float.h inttypes.h limits.h malloc.h math.h memory.h omp.h
pthread.h stdarg.h stdbool.h stddef.h stdint.h stdio.h stdlib.h string.h time.h unistd.h
sys/stat.h sys/time.h sys/types.h conio.h Windows.h windows.h algorithm array atomic cassert cctype
cfloat chrono cinttypes climits cmath complex cstdarg cstddef cstdint cstdio cstdlib cstring ctime
exception filesystem fstream functional iomanip iostream iterator limits list map memory mutex
numeric optional random set sstream stdexcept string thread tuple type_traits unordered_map utility
vector cuda.h cuda_runtime.h cuda_runtime_api.h cuda_profiler_api.h device_launch_parameters.h
device_functions.h cublas.h cublas_v2.h cublasLt.h curand.h nvToolsExt.h nvtx3/nvToolsExt.h
thrust/device_vector.h thrust/host_vector.h]]):gmatch "%S+" do
  STAND_INS[#STAND_INS + 1] = name
end

local STAND_IN = [[
#ifndef BLASBENCH_STAND_IN
#define BLASBENCH_STAND_IN
typedef signed char int8_t; typedef short int16_t; typedef int int32_t;
typedef unsigned char uint8_t; typedef unsigned short uint16_t; typedef unsigned uint32_t;
typedef long long int64_t; typedef unsigned long long uint64_t;
typedef int64_t intptr_t; typedef uint64_t uintptr_t; typedef unsigned uint;
namespace std {
using ::int8_t; using ::int16_t; using ::int32_t; using ::int64_t; using ::size_t;
using ::uint8_t; using ::uint16_t; using ::uint32_t; using ::uint64_t; using ::ptrdiff_t;
using ::abs; using ::fabs; using ::min; using ::max; using ::fmin; using ::fmax; using ::fma;
using ::sqrt; using ::exp; using ::log; using ::pow; using ::sin; using ::cos; using ::tanh;
using ::floor; using ::ceil; using ::isnan; using ::isinf;
}
#endif
]] .. ([[
INT_MAX 0x7fffffff
INT_MIN (-INT_MAX - 1)
UINT_MAX 0xffffffff
INT32_MAX INT_MAX
INT32_MIN INT_MIN
UINT32_MAX UINT_MAX
FLT_MAX 3.402823466e+38F
FLT_MIN 1.175494351e-38F
FLT_EPSILON 1.192092896e-7F
DBL_MAX 1.7976931348623157e+308
DBL_MIN 2.2250738585072014e-308
DBL_EPSILON 2.2204460492503131e-16
M_PI 3.14159265358979323846
INFINITY __int_as_float(0x7f800000)
NAN __int_as_float(0x7fffffff)
]]):gsub("(%S+)[^\n]*", "#ifndef %1\n#define %0\n#endif")

local MOST_TRIES, MOST_LOG_LINES = 50, 40

---@param unit bb.Unit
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

---The lines of a file that have errors, or that instantiate a template which has.
---@param log string
---@param file string
---@return integer[]
local function faulty_lines(log, file)
  local lines = {}
  for name, line in ("\n" .. log):gmatch "\n([^\n]-)%((%d+)%): [%a ]*error" do
    lines[#lines + 1] = name == file and math.tointeger(line) or nil
  end
  return lines
end

---@param unit bb.Unit
---@param log string
---@return string
local function explain(unit, log)
  local kept, aside = {}, false
  for line in log:gmatch "[^\n]+" do
    local file, kind = line:match "^(%S.-)%(%d+%): (%a*)"
    if line:find "^%S" then
      aside = file == signature.FILE or file == "__nv_name_map" or kind == "warning"
    end
    if not aside and not line:find "errors? detected in" and not line:find "^Remark" then
      kept[#kept + 1] = text.printable(line:gsub("\t", " "):gsub("^(%S.-)%((%d+)%): ", "%1:%2: "))
    end
  end
  local shown = table.concat(kept, "\n", 1, math.min(#kept, MOST_LOG_LINES))
  if not table.concat(kept, "\n"):find "error" then
    local names = table.concat(source.kernels(unit.text), ", ")
    return ("%s has no one kernel named '%s'%s"):format(
      unit.file,
      text.printable(unit.name),
      names ~= "" and "; it has " .. names or ", nor any __global__ function"
    ) .. (names:find "<" and " (give a template its arguments)" or "")
  elseif shown:find "catastrophic error: c%a+ ?not open source file" then
    return shown .. "\nGive its folder with include; if only the host needs it, take that line out."
  end
  return shown .. (#kept > MOST_LOG_LINES and "\n..." or "")
end

---@param code table<string, any> gets what ptxas has reported of its kernel
local function read_resources(code)
  local _, at = code.log:find("entry function '" .. code.symbol .. "'", 1, true)
  local report = at and code.log:match("^.-Used %d+ registers[^\n]*", at)
  if not report then
    core.refuse "NVRTC gave no report of the kernel's registers; leave out the option that hides it"
  end
  code.registers = math.tointeger(report:match "Used (%d+) registers")
  code.spill_bytes = math.tointeger(report:match "(%d+) bytes spill stores") or 0
  code.stack_bytes = math.tointeger(report:match "(%d+) bytes stack frame") or 0
  code.shared_bytes = math.tointeger(report:match "(%d+) bytes smem") or 0
end

---@param code table<string, any> as core.compile has made it
---@param unit bb.Unit
---@param arch string
---@return bb.Code
local function complete(code, unit, arch)
  code.arch, code.parameters = arch, signature.read(code.ptx)
  code.ptx, code.lines = ptx.of_kernel(code.ptx, code.symbol)
  read_resources(code)
  local parts = { arch, table.concat(code.lines, "\n") }
  for _, option in ipairs(unit.options) do
    local late = option:find "ptxas" or option:find "maxrreg" or option:find "fmad"
    parts[#parts + 1] = late and option
  end
  code.ptx_hash = ptx.hash(table.concat(parts, "\n"))
  return code
end

---NVRTC compiles no host code, so what has errors and no kernel needs is left out.
---@param unit bb.Unit
---@param defines string[] each as NAME=VALUE
---@param arch string
---@param generation integer of the newest CUDA whose code the driver can load
---@return bb.Code
function compile.kernel(unit, defines, arch, generation)
  local request = {
    file = unit.file,
    kernel = unit.name,
    options = options_for(unit, defines, arch, generation),
    stand_ins = STAND_INS,
    stand_in_text = STAND_IN,
  }
  local left, made = unit.text, nil
  for _ = 1, MOST_TRIES do
    request.text = left .. "\n" .. signature.code(unit.name)
    made = core.compile(generation, request)
    if made.image then
      return complete(made, unit, arch)
    end
    local before = left
    left = source.without_host_code(left, faulty_lines(made.log or "", unit.file))
    if left == before then
      break
    end
  end
  if made.ptx then
    core.refuse "the options leave no machine code; arch must be one such as sm_90"
  end
  return core.refuse(explain(unit, made.log or ""))
end

return compile
