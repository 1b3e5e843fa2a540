-- Makes the header of a record, which says where and how its rows were measured.
local core = require "blasbench.core"
local jsonl = require "blasbench.rows.jsonl"
local launcher = require "blasbench.run.launcher"

local header = {}

---The environment variables that change cuBLAS's arithmetic.
local ARITHMETIC_VARIABLES = {
  "^NVIDIA_TF32_OVERRIDE$",
  "^CUBLAS_WORKSPACE_CONFIG$",
  "^CUBLAS_EMULAT",
  "^CUBLAS_FIXEDPOINT_",
}

---@param command string[]
---@param info table<string, any> What is known about the device.
---@return table<string, any>
function header.new(command, info)
  local result = {
    blasbench = jsonl.VERSION,
    version = core.version,
    command = command,
    started = os.date "!%Y-%m-%dT%H:%M:%SZ",
    host = core.host_name(),
    environment = {},
  }
  local task = launcher.task()
  if task.tasks > 1 then
    result.rank, result.tasks = task.rank, task.tasks
  end
  for name, value in pairs(info) do
    result[name] = value
  end
  for name, value in pairs(core.environment()) do
    for _, pattern in ipairs(ARITHMETIC_VARIABLES) do
      if name:find(pattern) then
        result.environment[name] = value
      end
    end
  end
  return result
end

return header
