-- Tests whole commands on simulated nodes: other GPUs, other versions of cuBLAS, and faults.
local bb = require "blasbench"
local lu = require "luaunit"
local support = require "support"

local column, contains, path = support.column, lu.assertStrContains, support.path
local tests = {}

local V100 = "name=Tesla V100-SXM2-32GB,capability=70,sms=80,mhz=1530,memory_mhz=877,bus_bits=4096"
local A100 = "name=NVIDIA A100-SXM4-80GB,capability=80,sms=108,mhz=1410,memory_mhz=1593"
local SLICE = A100 .. ",name=NVIDIA A100-SXM4-80GB MIG 1g.10gb,sms=14,bus_bits=640"
local RTX_4090 =
  "name=NVIDIA GeForce RTX 4090,capability=89,sms=128,mhz=2520,memory_mhz=10501,bus_bits=384"
local H100 = "name=NVIDIA H100 80GB HBM3"
local B200 = "name=NVIDIA B200,capability=100,sms=148,mhz=1965,memory_mhz=3996,bus_bits=7680"
local SPARK = "name=NVIDIA GB10,capability=121,sms=48,memory_mhz=8533,bus_bits=256,integrated=1"

local ACCEPT = "accept --max-size 32 --duration 0.05"

-- Each GPU has only a little more memory than two workspaces need, so that testing it is quick.
local function node(library, ...)
  local description = library
  for _, gpu in ipairs { ... } do
    local is_before_hopper = tonumber(gpu:match "capability=(%d+)" or "90") < 90
    description = ("%s;memory_mib=%d,%s"):format(description, is_before_hopper and 12 or 68, gpu)
  end
  return "env -u CUDA_VISIBLE_DEVICES " .. support.on_node(description) .. " "
end

-- Runs a command, and returns its rows, the header of its record, and its output.
local function run(status, command, on_node)
  local file = path ".jsonl"
  local output = support.exits(status, command .. " --out " .. file, on_node)
  local rows, header = bb.load(file)
  return rows, header, output
end

local function names(rows, field)
  return table.concat(column(rows, field), ",")
end

-- The types that run, the peak of f16 in TFLOP/s, and that of the memory in GB/s.
local GPUS = {
  a_v100 = { "cublas=1204", V100, "f64,f32,f16,i8", 125, 898 },
  an_a100 = { "", A100, "f64,f32,tf32,f16,bf16,i8", 312, 2039 },
  a_mig_slice = { "", SLICE, "f64,f32,tf32,f16,bf16,i8", 40, 255 },
  an_rtx_4090 = { "event_ns=1024", RTX_4090, "f64,f32,tf32,f16,bf16,i8,e4m3", 165, 1008 },
  an_h100_with_cublas_12_4 = { "cublas=1204", H100, "f64,f32,tf32,f16,bf16,i8,e4m3", 989, 3352 },
  a_b200 = { "", B200, "f64,f32,tf32,f16,bf16,i8,e4m3,mxqqhsq,e2m1", 2250, 7672 },
}

for name, gpu in pairs(GPUS) do
  tests["gemm_info_and_accept_are_right_on_" .. name] = function()
    local on_node, types, f16_peak, memory_peak = node(gpu[1], gpu[2]), table.unpack(gpu, 3)
    local rows, header = run(0, "gemm --size 32", on_node)
    lu.assertEquals(names(support.all_ok(rows:filter { status = "ok" }), "type"), types)
    for _, row in ipairs(rows:filter { status = "unsupported" }) do
      lu.assertStrMatches(row.reason, row.type .. " needs compute capability 8%.%d or later .*")
    end
    local f16 = rows:filter({ type = "f16" })[1]
    lu.assertAlmostEquals(f16.peak_gflops / 1e3, f16_peak, 0.5)
    lu.assertEquals({ f16.peak_gbps, f16.throttle }, { memory_peak, "none" })
    lu.assertEquals(header.event_resolution_ns, name == "an_rtx_4090" and 1024 or 32)

    local info = support.exits(0, "info", on_node)
    lu.assertStrMatches(info, (".*\n  memory's peak %%(GB/s%%) +%d\n.*"):format(memory_peak))
    contains(info, name == "a_mig_slice" and " MIG-0000" or " GPU-0000")
    contains(info, gpu[1] == "cublas=1204" and "cuBLAS 12.4" or "cuBLAS 13.1")

    local accepted = support.all_ok((run(0, ACCEPT, on_node)))
    for type_name in types:gsub("mxqqhsq,", ""):gmatch "[^,]+" do
      lu.assertTrue(#accepted:filter { routine = "gemm", type = type_name } >= 5, type_name)
    end
    for _, row in ipairs(accepted:filter { routine = { "gemm", "gemv", "axpy" } }) do
      lu.assertStrMatches(row.digest, ("%x"):rep(16))
    end
    local memory = accepted[#accepted]
    lu.assertTrue(memory.tested_bytes >= 0.9 * memory.free_bytes and memory.free_bytes > 2 << 20)
  end
end

-- The simulator takes 3 us to launch a graph, and 50 us to run any kernel of a user.
function tests.the_launch_of_a_graph_is_not_in_a_kernels_time()
  local kernel = "kernels tests/bench/chain.cu 'chain<1>' --grid 1 --block 32 --arg f32:32"
  local rows, header = run(0, kernel, node("", H100))
  lu.assertAlmostEquals(header.launch_overhead_ns, 3000, 64)
  lu.assertEquals(rows[1].method, "graph")
  lu.assertAlmostEquals(rows[1].time_us, 50, 0.1)
end

-- Returns the verdict and the reason for each GPU in the output of accept.
local function verdicts(output)
  local found = {}
  for line in output:match "GPUs\n(.-)\n\n":gmatch "[^\n]+" do
    local device, verdict = line:match "^ *(%d+) +(%a+)"
    if device then
      found[device + 1] = verdict == "pass" and verdict or line
    end
  end
  return found
end

function tests.of_eight_gpus_accept_names_the_three_bad_ones()
  local slow, flipping, dying = A100 .. ",slow=1.1", A100 .. ",flips=1", A100 .. ",dies_after=200"
  local on_node = node("", A100, slow, A100, A100, flipping, A100, dying, A100)
  local file = path ".jsonl"
  local found = verdicts(support.exits(1, ACCEPT .. " --out " .. file, on_node))
  for _, index in ipairs { 1, 3, 4, 6, 8 } do
    lu.assertEquals(found[index], "pass")
  end
  lu.assertStrMatches(found[2], ".* under the baseline: bf16 at 90.9%%[^;]*")
  lu.assertStrMatches(found[5], ".*%d  its bits differ from those of 6 of its 6 peers [^;]*")
  contains(found[7], "no result")
  local fleet = support.exits(1, "fleet " .. file)
  contains(fleet, "8 GPUs on 1 host: 3 failed")
  lu.assertEquals(select(2, fleet:gsub("its bits differ", "")), 1)
end

function tests.accept_names_each_fault_of_the_hardware()
  local faults = {
    { "hot=1", "thermal throttling" },
    { "wrong=1", "a wrong result in f16" },
    { "bad_memory=1", "changed in memory" },
    { "withheld_mib=1", "of its free memory could be tested" },
    { "ecc_errors=1", "new ECC errors" },
    { "remap_pending=1", "it needs a reset" },
    { "remap_failed=1", "it has failed to remap" },
    { "pcie_width=8", "its PCIe link has 8 of 16 lanes" },
  }
  local gpus = {}
  for index, fault in ipairs(faults) do
    gpus[index] = (fault[1]:find "^remap" and A100 or V100) .. "," .. fault[1]
  end
  table.insert(gpus, RTX_4090 .. ",hot=1,pcie_width=8")
  local found = verdicts(support.exits(1, ACCEPT, node("cublas=1209", table.unpack(gpus))))
  for index, fault in ipairs(faults) do
    contains(found[index], fault[2])
  end
  lu.assertEquals(found[#gpus], "pass")
end

function tests.a_baseline_is_a_peer_and_one_without_digests_still_works()
  local rows, header = run(0, ACCEPT, node("", V100 .. ",capability=75"))
  local flipping = node("", V100 .. ",capability=75,flips=1")
  local baseline = support.record(rows, header)
  contains(support.exits(1, ACCEPT .. " --baseline " .. baseline, flipping), "its bits differ")
  local loads = rows:filter { recheck = true, routine = { "gemm", "gemv", "axpy" } }
  for _, row in ipairs(loads) do
    row.digest, row.cases_left, row.uuid = nil, nil, "GPU-old"
  end
  local old = support.record(loads, header)
  support.exits(0, ACCEPT .. " --baseline " .. old, flipping)
  local other_rows = bb.load(baseline)
  for _, row in ipairs(other_rows) do
    row.uuid = "GPU-other"
  end
  local other = support.record(other_rows, header)
  contains(support.exits(0, ("fleet %s %s %s"):format(baseline, other, old)), "none failed")
end

function tests.more_peers_decide_a_tie_and_a_failed_gpu_has_no_vote()
  local flipping, tie, more = A100 .. ",flips=1", path ".jsonl", path ".jsonl"
  local on_node = node("", RTX_4090, A100, flipping)
  contains(support.exits(1, ACCEPT .. " --out " .. tie, on_node), "2 of 3 GPUs failed")
  support.exits(0, ACCEPT .. " --device 3 --out " .. more, node("", A100, A100, A100, A100))
  local fleet = support.exits(1, ("fleet %s %s"):format(tie, more))
  lu.assertStrMatches(fleet, ".*0002 [^\n]*from those of 2 of its 2 peers.*: 1 failed\n")
  local alone = support.exits(0, ACCEPT .. " --baseline " .. tie, node("", flipping))
  contains(alone, "its digests are not judged")
end

function tests.a_narrow_link_is_only_noted_if_no_peer_has_a_wider_one()
  contains(support.exits(0, ACCEPT, node("", A100 .. ",pcie_width=8")), "has 8 of 16 lanes")
end

function tests.accept_tests_every_mig_slice_that_is_listed()
  local uuid = "MIG-00000000-0000-0000-0000-00000000000"
  local on_node = node("", SLICE, SLICE) .. ("CUDA_VISIBLE_DEVICES=%s0,%s1"):format(uuid, uuid)
  local output = support.exits(0, ACCEPT, on_node)
  contains(output, uuid .. "1")
  contains(output, "2 of 2 GPUs passed")
end

function tests.memory_that_the_page_cache_has_can_be_used()
  local command = "sweep axpy --n 1000000 --mode untimed"
  local rows, header = run(0, command, node("", SPARK .. ",cached_mib=60"))
  lu.assertEquals({ rows[1].status, header.memory_gbps }, { "ok", 273 })
  lu.assertEquals(run(0, command, node("", H100 .. ",cached_mib=60"))[1].status, "ok")
  rows = run(0, ACCEPT, node("", SPARK .. ",capability=87,memory_mib=100,cached_mib=60"))
  lu.assertTrue(rows[#rows].tested_bytes > 90 << 20)
end

local function reason_for(keys, on_node)
  local command = "sweep --size 128 --n 16 --transa T --mode untimed " .. keys
  local file = path ".jsonl"
  support.shell(("%s %s %s --out %s"):format(on_node, support.program(true), command, file))
  local row = bb.load(file)[1]
  return row.reason or row.status
end

function tests.a_refusal_says_whether_the_gpu_or_the_library_lacks_the_feature()
  local row_scales = "--type e4m3 --ascale vector --bscale vector"
  for _, case in ipairs {
    { row_scales, "cublas=1208", H100, "ascale=vector needs cuBLAS 12.9 or later (got cuBLAS" },
    { row_scales, "cublas=1209", H100, "ok" },
    { "--type mxqqhsq", "cublas=1204", H100, "needs compute capability 10.0 or later (got 9.0)" },
    { "--math bf16x9", "cublas=1208", B200, "math=bf16x9 needs cuBLAS 12.9" },
    { "--math bf16x9 --impl cublaslt", "cublas=1209", B200, "ok" },
    { "--math bf16x9 --impl cublaslt --emulation eager", "cublas=1209", B200, "with emulation" },
    { "--emulation eager", "cublas=1204", H100, "has no setting emulation" },
    { "--type f64 --math fixed_point --impl cublaslt", "", H100, "ok" },
    { "--type f64 --math fixed_point", "cublas=1300", H100, "needs cuBLAS 13.1" },
    { "--algo autotune", "cublas=1209", H100, "needs cuBLAS 13.0" },
    { "--routine gemmgroupedbatchedex", "cublas=1204", H100, "it needs a later version" },
    { "--math tf32", "cublas=1204", V100, "math=tf32 needs compute capability 8.0" },
    { "--compute f32_fast_bf16", "cublas=1204", V100, "needs compute capability 8.0" },
    { "--vector-alpha true", "", H100, "but not with vector_alpha=true" },
  } do
    contains(reason_for(case[1], node(case[2], case[3])), case[4])
  end
end

function tests.a_gpu_that_cannot_be_used_says_why()
  local function complains(message, on_node)
    contains(select(2, support.exits(3, "sweep gemm --size 8", on_node)), message)
  end
  complains("give cuBLAS 12 with --library", node("", V100))
  complains("give cuBLAS 12.8 or later", node("cublas=1204", B200))
  complains("7.0 needs a build with CUDA Toolkit 12", node("cublas=1204", V100 .. ",no_code=1"))
  if tonumber(bb.toolkit) >= 13 then
    complains("or build with toolkit 12", node("driver=1204", H100))
  end
end

-- Returns the root of a new installation, and the path of its copy of the simulated cuBLAS.
local function install(folder, major)
  local root = path " [root]"
  local file = ("%s/%s/libcublas.so.%d"):format(root, folder, major)
  local library = support.build .. "/tests/simulator/libcublas.so.13"
  os.execute(("install -D %s %s"):format(support.quote(library), support.quote(file)))
  return root, file
end

function tests.the_library_that_the_environment_names_is_measured()
  local driver = path ".driver"
  os.execute(("install -D -t %s %s/tests/simulator/libcuda.so.1"):format(driver, support.build))
  local function info(variables, more)
    local clean = "env -u CUDA_HOME -u CUDA_PATH -u CONDA_PREFIX -u VIRTUAL_ENV -u NVHPC_ROOT "
    local prefix =
      ("%s SIMULATED_NODE='cublas=1204;%s' LD_LIBRARY_PATH=%s"):format(clean, H100, driver)
    local output = support.exits(0, "info " .. (more or ""), prefix .. variables)
    return output:match "loaded from +([^\n]*)", output
  end
  local toolkit, newest = install("lib64", 13)
  local with_toolkit = " CUDA_HOME=" .. support.quote(toolkit)
  for variable, folder in pairs {
    CONDA_PREFIX = "lib",
    VIRTUAL_ENV = "lib/python3.12/site-packages/nvidia/cublas/lib",
  } do
    local root, file = install(folder, 12)
    local loaded, output = info((" %s=%s"):format(variable, support.quote(root)) .. with_toolkit)
    lu.assertEquals(loaded, file)
    contains(output:match "Other files of cuBLAS.*", newest)
    lu.assertEquals(info(with_toolkit, "--device 0 --library " .. support.quote(root)), file)
  end
  local module, of_module = install("lib64", 12)
  lu.assertEquals(info(":" .. support.quote(module .. "/lib64") .. with_toolkit), of_module)
  local sdk, of_sdk = install("math_libs/12.4/lib64", 12)
  os.execute("mkdir -p " .. support.quote(sdk .. "/cuda/12.4"))
  lu.assertEquals(info(" CUDA_HOME=" .. support.quote(sdk .. "/cuda/12.4")), of_sdk)
  local _, errors = support.exits(3, "gemm --library " .. driver, node("", H100))
  contains(errors, "found no libcublas.so.13 or libcublas.so.12 in " .. driver)
end

function tests.the_share_of_mps_is_recorded()
  local on_node = node("", H100) .. "CUDA_MPS_ACTIVE_THREAD_PERCENTAGE=50"
  local _, header = run(0, "sweep gemm --size 8", on_node)
  lu.assertEquals(header.environment.CUDA_MPS_ACTIVE_THREAD_PERCENTAGE, "50")
end

-- The simulated GPU does not run a user's kernel, but its driver checks each launch.
function tests.clusters_and_tensor_maps_need_hopper()
  lu.skipIf(not support.has_compiler(), "no NVRTC")
  local script = support.write(
    path ".lua",
    [[
    local bb = require "blasbench"
    local source = "struct alignas(64) Map { char bytes[128]; };"
      .. "__global__ void plain(float *x) {}"
      .. "__global__ void tma(const __grid_constant__ Map map) {}"
    local x = bb.device():buffer("f32", 256)
    local function try(settings)
      local spec = { source = source, name = "plain", args = { x }, grid = 16, block = 32 }
      local row = bb.run { routine = "kernel", impl = bb.kernel(bb.merge(spec, settings)) }
      print(row.reason or row.status)
    end
    try { cluster = 16, shared = 100000 }
    try { name = "tma", args = { bb.tensor_map { source = x, box = { 32 }, swizzle = 128 } } }
    try { cluster = 3 }
    try { cooperative = true, grid = 1 << 20 }]]
  )
  lu.assertStrMatches(
    support.exits(0, script .. " --quiet", node("", H100)),
    "ok\nok\nthe grid's x must be a multiple[^\n]*\nthe blocks of a cooperative launch can .*"
  )
  lu.assertStrMatches(
    support.exits(3, script .. " --quiet", node("", A100)),
    "a cluster needs compute capability 9.0[^\n]*\na tensor map needs compute capability 9.0.*"
  )
end

if bb.toolkit then
  support.on_cpu("nodes", tests)
end
