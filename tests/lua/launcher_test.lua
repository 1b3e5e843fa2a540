-- Tests runs under srun and mpirun: which GPUs, output files and cases each task gets.
local bb = require "blasbench"
local lu = require "luaunit"
local support = require "support"

local exits, path = support.exits, support.path
local tests = {}

local function slurm(rank, tasks, node, node_rank, layout)
  local form = "SLURM_PROCID=%d SLURM_STEP_NUM_TASKS=%d SLURM_NODEID=%d SLURM_LOCALID=%d "
  return form:format(rank, tasks, node, node_rank)
    .. ("SLURM_STEP_TASKS_PER_NODE='%s' "):format(layout)
end

-- Returns the devices that a task with this environment takes, out of those that it sees.
local function devices_of(visible, environment)
  local command = [[-e "table.concat(bb.devices(), ' ')" --device %s]]
  return exits(0, command:format(visible), environment)
end

function tests.the_tasks_of_a_node_divide_its_gpus()
  lu.assertEquals(devices_of("0:3", ""), "0 1 2 3\n")
  lu.assertEquals(devices_of("0:4", slurm(3, 7, 1, 1, "2(x3),1")), "1 3\n")
  lu.assertEquals(devices_of("0:3", slurm(6, 7, 3, 0, "2(x3),1")), "0 1 2 3\n")
  lu.assertEquals(devices_of("0", slurm(3, 4, 0, 3, "4")), "0\n")
  lu.assertEquals(devices_of("0:1", slurm(3, 4, 0, 3, "4")), "\n")
  local mpich = "PMI_RANK=5 PMI_SIZE=6 MPI_LOCALRANKID=2 MPI_LOCALNRANKS=3"
  lu.assertEquals(devices_of("0:5", slurm(0, 2, 0, 0, "1(x2)") .. mpich), "2 5\n")
end

function tests.gpus_that_slurm_has_divided_are_not_divided_again()
  lu.assertEquals(devices_of("0:1", slurm(1, 2, 0, 1, "2") .. "SLURM_GPUS_ON_NODE=4"), "0 1\n")
  lu.assertEquals(devices_of("0:3", slurm(1, 2, 0, 1, "2") .. "SLURM_GPUS_ON_NODE=4"), "1 3\n")
end

function tests.a_launcher_inside_one_slurm_task_divides_that_tasks_gpus()
  local one_task = slurm(0, 1, 0, 0, "1") .. "SLURM_GPUS_PER_TASK=4 "
  for _, launcher in ipairs {
    "PMI_RANK=1 PMI_SIZE=2 MPI_LOCALRANKID=1 MPI_LOCALNRANKS=2",
    "PMI_RANK=1 PMI_SIZE=2 PMI_LOCAL_RANK=1 PMI_LOCAL_SIZE=2",
    "TORCHELASTIC_RUN_ID=none RANK=1 WORLD_SIZE=2 LOCAL_RANK=1 LOCAL_WORLD_SIZE=2",
  } do
    lu.assertEquals(devices_of("0:3", one_task .. launcher), "1 3\n")
    lu.assertEquals(devices_of("0:3", launcher), "1 3\n")
    -- On a Cray, srun sets the variables of PALS for its own tasks.
    local two_tasks = slurm(1, 2, 0, 1, "2") .. "SLURM_GPUS_PER_TASK=4 "
    local expected = launcher:find "PMI_LOCAL" and "0 1 2 3\n" or "1 3\n"
    lu.assertEquals(devices_of("0:3", two_tasks .. launcher), expected)
  end
end

function tests.a_batch_script_is_one_task()
  lu.assertEquals(devices_of("0:3", "SLURM_PROCID=0 SLURM_LOCALID=0 SLURM_NTASKS=4"), "0 1 2 3\n")
end

function tests.matmul_ignores_ranks()
  local output = exits(0, "-m=8 -n=8 -k=8 --dry-run --shard", slurm(3, 4, 0, 3, "4"))
  lu.assertStrMatches(output, "device=0 .* planned\n")
end

local function cases_in(file)
  local found = {}
  for index, row in ipairs((bb.load(file))) do
    found[index] = row.m .. row.impl:sub(1, 1)
  end
  return table.concat(found, " ")
end

function tests.shards_have_every_case_once_and_keep_candidates_together()
  local found = {}
  for part = 0, 1 do
    local file = path ".jsonl"
    exits(
      0,
      ("sweep --size 1:5 --impl cblas,reference --device cpu --shard %d/2 --out %s"):format(
        part,
        file
      )
    )
    found[part + 1] = cases_in(file)
  end
  lu.assertEquals(found, { "1c 1r 4c 4r 5c 5r", "2c 2r 3c 3r" })
  lu.assertStrContains(
    select(2, exits(0, "sweep --size 1 --device cpu --shard=1/2")),
    "has no case"
  )
  support.complains(2, "sweep --shard 2/2", "from 0 to N - 1")
  support.complains(2, "peak --shard --device cpu", "cannot be divided")
end

function tests.shards_are_merged_into_a_record_that_compare_takes()
  local whole, merged, shards = path ".jsonl", path ".jsonl", {}
  local sweep = "sweep --size 1:5 --mode untimed --device cpu --out "
  exits(0, sweep .. whole)
  for part = 0, 2 do
    shards[part + 1] = path ".jsonl"
    exits(0, ("%s%s --shard %d/3"):format(sweep, shards[part + 1], part))
  end
  exits(0, ("report %s --out %s"):format(table.concat(shards, " "), merged))
  local rows, header = bb.load(merged)
  lu.assertEquals(support.column(rows:sort "m", "m"), { 1, 2, 3, 4, 5 })
  lu.assertEquals({ rows:cases_left(), header.shard }, { 0 })
  local comparison = exits(0, ("compare %s %s"):format(whole, merged))
  lu.assertStrContains(comparison, "No regression: 5 untimed")

  local function merge(status, first, second)
    return select(2, exits(status, ("report %s %s --out %s"):format(first, second, path ".jsonl")))
  end
  local notices = merge(0, shards[1], shards[3])
  lu.assertStrContains(notices, "only 2 of 3 shards")
  lu.assertNotStrContains(notices, "several versions")
  local older = support.read(shards[3]):gsub('"version":"[^"]*"', '"version":"0.1.0"', 1)
  lu.assertStrContains(merge(0, shards[1], support.write(path ".jsonl", older)), "several versions")
  lu.assertStrContains(merge(2, shards[1], shards[1]), "both have shard 0/3")
  lu.assertStrContains(merge(2, shards[1], whole), "not shards of one run")
  lu.assertStrContains(merge(2, whole, whole), "both have gemm f32 m=1")
  support.complains(2, ("report %s --out %s"):format(whole, merged), "exists")
end

function tests.a_merged_row_keeps_its_gpu_and_other_setups_are_refused()
  local function shard(number, header, more)
    local row = support.row({ size = 8 + number }, 1, more)
    return support.record({ row }, bb.merge({ shard = number .. "/2" }, header))
  end
  local first, merged = shard(0, {}, { cases_left = 2 }), path ".jsonl"
  exits(0, ("report %s %s --out %s"):format(first, shard(1, { uuid = "GPU-1" }), merged))
  local rows, header = bb.load(merged)
  lu.assertEquals(support.column(rows, "uuid"), { "GPU-0", "GPU-1" })
  lu.assertEquals({ rows:cases_left(), header.card, header.uuid }, { 2, "Card" })
  local other, refused = shard(1, { library_version = "cuBLAS 12.9.1" }), path ".jsonl"
  support.complains(2, ("report %s %s --out %s"):format(first, other, refused), "library_version")
  lu.assertNil(io.open(refused))
end

local function mpirun(status, arguments)
  lu.skipIf(not support.has_program "mpirun", "no mpirun")
  local allowed = "OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 "
    .. "OMPI_MCA_rmaps_base_oversubscribe=1 OMPI_MCA_plm_rsh_agent=false "
    .. "PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe"
  return exits(status, arguments, allowed .. " mpirun -n 2")
end

function tests.two_ranks_of_mpirun_share_a_sweep()
  local base = path "-"
  mpirun(0, "sweep --size 1:4 --device cpu --shard --out " .. base .. "%h-%r-%%.jsonl")
  local name = base .. support.shell "uname -n":match "%S+" .. "-%d-%%.jsonl"
  lu.assertEquals({ cases_in(name:format(0)), cases_in(name:format(1)) }, { "1c 4c", "2c 3c" })
  local _, header = bb.load(name:format(1))
  lu.assertEquals({ header.rank, header.tasks, header.shard }, { 1, 2, "1/2" })
  local long = "sweep --size 8 --device cpu --mode burst,sustained --seconds 60 --force --out "
  lu.assertStrContains(select(2, mpirun(3, long .. path ".jsonl")), "%h and %r")
end

function tests.two_ranks_of_mpirun_are_accepted_as_a_fleet()
  local base = path "-"
  mpirun(0, "accept --device cpu --duration 0.4 --out " .. base .. "%r.jsonl")
  local command = ("fleet %s*.jsonl --threshold 99 --expect "):format(base)
  lu.assertStrContains(exits(0, command .. "2"), "2 GPUs on 1 host: none failed")
  exits(1, command .. "3")
end

support.on_cpu("launcher", tests)
