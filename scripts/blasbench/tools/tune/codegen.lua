-- Generates C functions that set up the algorithms that tuning chose.
local catalog = require "blasbench.schema.catalog"
local core = require "blasbench.core"
local cuda_names = require "blasbench.schema.cuda_names"
local fields = require "blasbench.schema.fields"
local text = require "blasbench.util.text"

local codegen = {}

local FUNCTION = [[
/* %s
 * %s
 * It was chosen with a workspace of %s bytes, and a %s cache. */
static inline cublasStatus_t %s(cublasLtHandle_t handle, cublasLtMatmulAlgo_t *algo)
{
    if (cublasLtGetVersion() != %d)
        return CUBLAS_STATUS_NOT_SUPPORTED;
    cublasStatus_t status = cublasLtMatmulAlgoInit(
        handle, CUBLAS_COMPUTE_%s, CUDA_%s,
        CUDA_%s, CUDA_%s, CUDA_%s, CUDA_%s, %d, algo);
%s    return status;
}
]]

local SETTING = [[
    const %s %s = %d;
    if (status == CUBLAS_STATUS_SUCCESS)
        status = cublasLtMatmulAlgoConfigSetAttribute(
            algo, CUBLASLT_ALGO_CONFIG_%s, &%s, sizeof %s);
]]

---Makes text safe inside a C comment: it cannot end the comment, start another or form a trigraph.
---@param value any
---@return string
local function comment_text(value)
  return (text.printable(tostring(value)):gsub("%*", "* "):gsub("/%f[*]", "/ "):gsub("%?%?", "? ?"))
end

---Returns the name of a row's cublasComputeType_t, without its prefix.
---@param row bb.Row
---@return string
local function compute_type_name(row)
  local emulation = cuda_names.emulated_computes[row.math]
  -- The pattern matches f32, f64, cf32 and cf64.
  if emulation and emulation.compute == row.compute and row.atype:find "[36][24]$" then
    return emulation.name
  end
  return cuda_names.computes[row.compute]
end

---@param row bb.Row A winner.
---@param name string The name of the C function.
---@param version integer The library's version, as cublasLtGetVersion returns it.
---@return string
local function function_of(row, name, version)
  local settings, lines = core.parse_algo(row.algo), {}
  for _, setting in ipairs(core.algo_settings) do
    -- The id is an argument of cublasLtMatmulAlgoInit, and cannot be set later.
    if setting.name ~= "id" then
      local attribute, value = setting.attribute, settings[setting.name]
      local variable = attribute:lower()
      lines[#lines + 1] =
        SETTING:format(setting.c_type, variable, value, attribute, variable, variable)
    end
  end
  local compute_type, types = compute_type_name(row), cuda_names.types
  return FUNCTION:format(
    comment_text((row.label and row.label .. ": " or "") .. fields.summary(row)),
    comment_text(row.algorithm),
    comment_text(row.workspace_bytes or 0),
    row.cache,
    name,
    version,
    compute_type,
    types[catalog.scalar_type(row)],
    types[row.atype] or "R_32F",
    types[row.btype] or "R_32F",
    types[row.ctype] or "R_32F",
    types[row.outtype] or "R_32F",
    settings.id,
    table.concat(lines)
  )
end

---Returns a C header with one function for each winner.
---@param tuning bb.Tuning
---@return string
function codegen.of(tuning)
  local header = tuning.header
  local major, minor, patch = tostring(header.library_version):match "(%d+)%.(%d+)%.(%d+)"
  if not major then
    core.usage_error(tuning.name .. " does not say which version of cuBLAS it is for")
  end
  local version = 10000 * major + 100 * minor + patch
  local parts = {
    ("/* Algorithms for cublasLtMatmul, which blasbench tuned on the %s with %s. */"):format(
      comment_text(header.card),
      comment_text(header.library_version)
    ) .. "\n#include <cublasLt.h>\n#include <stdint.h>\n",
  }
  local uses_of_name = {}
  for _, row in ipairs(tuning.winners) do
    local name = ("tuned_%s_%s%s_%dx%dx%d"):format(
      row.type,
      row.transa,
      row.transb,
      row.m,
      row.n,
      row.k
    )
    uses_of_name[name] = (uses_of_name[name] or 0) + 1
    if uses_of_name[name] > 1 then
      name = name .. "_" .. uses_of_name[name]
    end
    table.insert(parts, function_of(row, name, version))
  end
  if not tuning.winners[1] then
    table.insert(parts, "/* No case had a winner. */\n")
  end
  return table.concat(parts, "\n")
end

return codegen
