-- Tuned algorithms as C that sets them up.
local algo = require "blasbench.tools.tune.algo"
local core = require "blasbench.core"
local fields = require "blasbench.schema.fields"
local names = require "blasbench.schema.cuda_names"
local text = require "blasbench.util.text"

local code = {}

local ATTRIBUTES = {
  t = { "TILE_ID", "uint32_t" },
  s = { "STAGES_ID", "uint32_t" },
  c = { "CLUSTER_SHAPE_ID", "uint16_t" },
  i = { "INNER_SHAPE_ID", "uint16_t" },
  k = { "SPLITK_NUM", "int32_t" },
  r = { "REDUCTION_SCHEME", "uint32_t" },
  w = { "CTA_SWIZZLING", "uint32_t" },
  o = { "CUSTOM_OPTION", "uint32_t" },
}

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

---Text that cannot end a comment, or start another.
---@param value any
---@return string
local function remark(value)
  return (text.printable(tostring(value)):gsub("%*", "* "):gsub("/%f[*]", "/ "):gsub("%?%?", "? ?"))
end

---@param row bb.Row
---@param name string
---@param version integer
---@return string
local function function_of(row, name, version)
  local settings, lines = algo.parse(row.algo), {}
  for _, letter in ipairs { table.unpack(algo.LETTERS, 2) } do
    local attribute, type = table.unpack(ATTRIBUTES[letter])
    local variable = attribute:lower()
    lines[#lines + 1] =
      SETTING:format(type, variable, settings[letter], attribute, variable, variable)
  end
  local emulating, types = names.emulating[row.math], names.types
  local emulates = emulating and emulating.compute == row.compute and row.atype:find "[36][24]$"
  return FUNCTION:format(
    remark((row.label and row.label .. ": " or "") .. fields.summary(row)),
    remark(row.algorithm),
    remark(row.workspace_bytes or 0),
    row.cache,
    name,
    version,
    emulates and emulating.name or names.computes[row.compute],
    types[names.scale_type(row)],
    types[row.atype] or "R_32F",
    types[row.btype] or "R_32F",
    types[row.ctype] or "R_32F",
    types[row.outtype] or "R_32F",
    settings.a,
    table.concat(lines)
  )
end

---@param tuning bb.Tuning
---@return string
function code.of(tuning)
  local header, used = tuning.header, {}
  local major, minor, patch = tostring(header.library_version):match "(%d+)%.(%d+)%.(%d+)"
  local version = major and 10000 * major + 100 * minor + patch
    or core.refuse(tuning.name .. " does not say which version of cuBLAS it is for")
  local parts = {
    ("/* Algorithms for cublasLtMatmul, which blasbench tuned on the %s with %s. */"):format(
      remark(header.card),
      remark(header.library_version)
    ) .. "\n#include <cublasLt.h>\n#include <stdint.h>\n",
  }
  for _, row in ipairs(tuning.winners) do
    local name = ("tuned_%s_%s%s_%dx%dx%d"):format(
      row.type,
      row.transa,
      row.transb,
      row.m,
      row.n,
      row.k
    )
    used[name] = (used[name] or 0) + 1
    parts[#parts + 1] =
      function_of(row, name .. (used[name] > 1 and "_" .. used[name] or ""), version)
  end
  parts[#parts + 1] = not tuning.winners[1] and "/* No case had a winner. */\n" or nil
  return table.concat(parts, "\n")
end

return code
