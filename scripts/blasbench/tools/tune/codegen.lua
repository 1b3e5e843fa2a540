-- Tuned algorithms as C that sets them up.
local catalog = require "blasbench.schema.catalog"
local core = require "blasbench.core"
local fields = require "blasbench.schema.fields"
local names = require "blasbench.schema.cuda_names"
local text = require "blasbench.util.text"

local code = {}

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
    types[catalog.scalar_type(row)],
    types[row.atype] or "R_32F",
    types[row.btype] or "R_32F",
    types[row.ctype] or "R_32F",
    types[row.outtype] or "R_32F",
    settings.id,
    table.concat(lines)
  )
end

---@param tuning bb.Tuning
---@return string
function code.of(tuning)
  local header, used = tuning.header, {}
  local major, minor, patch = tostring(header.library_version):match "(%d+)%.(%d+)%.(%d+)"
  local version = major and 10000 * major + 100 * minor + patch
    or core.usage_error(tuning.name .. " does not say which version of cuBLAS it is for")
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
