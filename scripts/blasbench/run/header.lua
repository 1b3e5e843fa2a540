-- Makes the header of a record, which says where and how its rows were measured.
local core = require "blasbench.core"
local jsonl = require "blasbench.rows.jsonl"
local launcher = require "blasbench.run.launcher"

local headers = {}

---The environment variables that change cuBLAS's arithmetic.
local arithmetic_variables = {
  "^NVIDIA_TF32_OVERRIDE$",
  "^CUBLAS_WORKSPACE_CONFIG$",
  "^CUBLAS_EMULAT",
  "^CUBLAS_FIXEDPOINT_",
}

---@param command string[]
---@param info table<string, any> what is known of the device
---@return table<string, any>
function headers.new(command, info)
  local header = {
    blasbench = jsonl.VERSION,
    version = core.version,
    command = command,
    started = os.date "!%Y-%m-%dT%H:%M:%SZ",
    host = core.host_name(),
    environment = {},
  }
  local task = launcher.task()
  if task.tasks > 1 then
    header.rank, header.tasks = task.rank, task.tasks
  end
  for name, value in pairs(info) do
    header[name] = value
  end
  for name, value in pairs(core.environment()) do
    for _, pattern in ipairs(arithmetic_variables) do
      if name:find(pattern) then
        header.environment[name] = value
      end
    end
  end
  return header
end

return headers
