-- Support for launchers such as srun and mpirun. It finds this process's rank, its share of the
-- GPUs, and the names of its output files.
local core = require "blasbench.core"

---Ranks count from 0. Without a launcher, there is one task.
---@class bb.Task
---@field rank integer
---@field tasks integer The number of tasks on all nodes.
---@field node_rank integer Its rank among the tasks on its node.
---@field node_tasks integer The number of tasks on its node.

local launcher = {}

---Returns the value of an environment variable, if that is a whole number.
---@param name string
---@return integer?
local function env_integer(name)
  return math.tointeger(tonumber((os.getenv(name) or ""):match "^%d+$" or ""))
end

---Returns the number of tasks on this node. Slurm lists them for all nodes: "2(x3),1" means three
---nodes with 2 tasks each, and then one node with 1.
---@return integer?
local function slurm_node_tasks()
  local node = env_integer "SLURM_NODEID" or 0
  for item in (os.getenv "SLURM_STEP_TASKS_PER_NODE" or ""):gmatch "[^,]+" do
    node = node - (tonumber(item:match "x(%d+)" or "") or 1)
    if node < 0 then
      return math.tointeger(tonumber(item:match "^%d+" or ""))
    end
  end
  return nil
end

---The environment variables of torchrun, Open MPI, MPICH and its derivatives, Cray's PALS, and
---Slurm. A launcher comes before those that may have started it. An sbatch script has SLURM_PROCID
---too, but it lacks SLURM_STEP_NUM_TASKS, so it counts as a single task.
local LAUNCHER_VARIABLES = {
  {
    marker = "TORCHELASTIC_RUN_ID", -- Job scripts often set the other four themselves.
    rank = "RANK",
    tasks = "WORLD_SIZE",
    node_rank = "LOCAL_RANK",
    node_tasks = "LOCAL_WORLD_SIZE",
  },
  {
    rank = "OMPI_COMM_WORLD_RANK",
    tasks = "OMPI_COMM_WORLD_SIZE",
    node_rank = "OMPI_COMM_WORLD_LOCAL_RANK",
    node_tasks = "OMPI_COMM_WORLD_LOCAL_SIZE",
  },
  {
    rank = "PMI_RANK",
    tasks = "PMI_SIZE",
    node_rank = "MPI_LOCALRANKID",
    node_tasks = "MPI_LOCALNRANKS",
  },
  {
    rank = "PMI_RANK",
    tasks = "PMI_SIZE",
    node_rank = "PMI_LOCAL_RANK",
    node_tasks = "PMI_LOCAL_SIZE",
    may_be_from_srun = true,
  },
  {
    rank = "SLURM_PROCID",
    tasks = "SLURM_STEP_NUM_TASKS",
    node_rank = "SLURM_LOCALID",
    may_be_from_srun = true,
  },
}

---@return bb.Task
---@return boolean is_from_srun Whether srun has started this task itself.
local function find_task()
  for _, variables in ipairs(LAUNCHER_VARIABLES) do
    local rank, tasks = env_integer(variables.rank), env_integer(variables.tasks)
    local node_rank = env_integer(variables.node_rank)
    local node_tasks
    if variables.node_tasks then
      node_tasks = env_integer(variables.node_tasks)
    else
      node_tasks = slurm_node_tasks()
    end
    local is_whole = rank and tasks and node_rank and node_tasks
    local is_marked = not variables.marker or os.getenv(variables.marker)
    if is_whole and is_marked and rank < tasks and node_rank < node_tasks then
      local task = { rank = rank, tasks = tasks, node_rank = node_rank, node_tasks = node_tasks }
      return task, variables.may_be_from_srun == true and slurm_node_tasks() == node_tasks
    end
  end
  return { rank = 0, tasks = 1, node_rank = 0, node_tasks = 1 }, false
end

---Returns this process's `rank`, `tasks`, `node_rank` and `node_tasks`, as its launcher has set
---them.
---@return bb.Task
function launcher.task()
  return (find_task())
end

---Returns this task's share of the visible devices. It may be empty if there are more tasks than
---devices.
---@param visible bb.DeviceName[]
---@return bb.DeviceName[]
function launcher.share(visible)
  local task, is_from_srun = find_task()
  -- Slurm may have divided the GPUs already, so that each task sees only its own.
  local is_divided = (env_integer "SLURM_GPUS_ON_NODE" or 0) > #visible
    or env_integer "SLURM_GPUS_PER_TASK" == #visible
  -- That holds only for Slurm's own tasks. Another launcher may start several from one of them.
  if #visible == 1 or (is_divided and is_from_srun) then
    return visible
  end
  local share = {}
  for index = task.node_rank + 1, #visible, task.node_tasks do
    share[#share + 1] = visible[index]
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

---Returns the GPUs that can each be given to a worker process. One process can use only one MIG
---slice, however many CUDA_VISIBLE_DEVICES lists.
---@return integer[]
function launcher.gpus_for_workers()
  local slices = {}
  for entry in (os.getenv "CUDA_VISIBLE_DEVICES" or ""):gmatch "[^,]+" do
    if not entry:find "^%s*MIG%-" then
      return launcher.visible_gpus()
    end
    table.insert(slices, #slices)
  end
  return slices[1] and slices or launcher.visible_gpus()
end

---Returns the GPU for a sweep that names no device.
---@return integer
function launcher.first_gpu()
  local task = launcher.task()
  if task.node_tasks == 1 then
    return 0
  end
  -- A broken driver is reported when the device is opened.
  local ok, visible = pcall(launcher.visible_gpus)
  if not ok or not visible[1] then
    return 0
  end
  return (launcher.share(visible)[1] or task.node_rank % #visible) --[[@as integer]]
end

---Replaces %h in a path by the host name, %r by the rank, and %% by a percent sign.
---@param pattern string
---@return string
function launcher.path(pattern)
  local replacements = { h = core.host_name(), r = tostring(launcher.task().rank), ["%"] = "%" }
  return (pattern:gsub("%%(.)", replacements))
end

return launcher
