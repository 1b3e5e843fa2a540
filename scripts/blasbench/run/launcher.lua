-- This process as one task of an srun or mpirun: its rank, its GPUs and its files' names.
local core = require "blasbench.core"

---Ranks count from 0. Without a launcher, there is one task.
---@class bb.Task
---@field rank integer
---@field tasks integer
---@field node_rank integer
---@field node_tasks integer

local launcher = {}

---@param name string
---@return integer?
local function count_in(name)
  return math.tointeger(tonumber((os.getenv(name) or ""):match "^%d+$" or ""))
end

---From a list such as "2(x3),1".
---@return integer?
local function slurm_node_tasks()
  local node = count_in "SLURM_NODEID" or 0
  for item in (os.getenv "SLURM_STEP_TASKS_PER_NODE" or ""):gmatch "[^,]+" do
    node = node - (tonumber(item:match "x(%d+)" or "") or 1)
    if node < 0 then
      return math.tointeger(tonumber(item:match "^%d+" or ""))
    end
  end
  return nil
end

---Open MPI, then MPICH and its kin, come before Slurm, inside whose jobs they run. A batch script
---has a SLURM_PROCID too, but it is no step, and so has no count of a step's tasks.
local launchers = {
  {
    "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE",
    "OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE",
  },
  { "PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS" },
  { "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID" },
}

---@return bb.Task
function launcher.task()
  for _, names in ipairs(launchers) do
    local rank, tasks, node_rank = count_in(names[1]), count_in(names[2]), count_in(names[3])
    local node_tasks = names[4] and count_in(names[4]) or not names[4] and slurm_node_tasks()
    if rank and tasks and node_rank and node_tasks and rank < tasks and node_rank < node_tasks then
      return { rank = rank, tasks = tasks, node_rank = node_rank, node_tasks = node_tasks }
    end
  end
  return { rank = 0, tasks = 1, node_rank = 0, node_tasks = 1 }
end

---This task's part of the devices that it sees. With more tasks than devices, it may have none.
---@param seen bb.DeviceName[]
---@return bb.DeviceName[]
function launcher.share(seen)
  local task, share = launcher.task(), {}
  -- Slurm may have divided them already, and shown each task only its own.
  local divided = (count_in "SLURM_GPUS_ON_NODE" or 0) > #seen
    or count_in "SLURM_GPUS_PER_TASK" == #seen
  if #seen == 1 or divided and not os.getenv "OMPI_COMM_WORLD_RANK" then
    return seen
  end
  for index = task.node_rank + 1, #seen, task.node_tasks do
    share[#share + 1] = seen[index]
  end
  return share
end

---@return integer[]
function launcher.visible_gpus()
  local numbers = {}
  for index = 1, core.gpu_count() do
    numbers[index] = index - 1
  end
  return numbers
end

---The GPU for a sweep that names none.
---@return integer
function launcher.first_gpu()
  local task = launcher.task()
  if task.node_tasks == 1 then
    return 0
  end
  -- A broken driver is reported when the device is opened.
  local counted, seen = pcall(launcher.visible_gpus)
  if not counted or not seen[1] then
    return 0
  end
  return (launcher.share(seen)[1] or task.node_rank % #seen) --[[@as integer]]
end

---@param pattern string in which %h is the host, %r the rank and %% a percent sign
---@return string
function launcher.path(pattern)
  local words = { h = core.host_name(), r = tostring(launcher.task().rank), ["%"] = "%" }
  return (pattern:gsub("%%(.)", words))
end

return launcher
