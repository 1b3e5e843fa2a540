-- Which of some CUDA kernels is fastest, or whether they are the same code
local bb = require "blasbench"

local MORE_HELP = [[
Each kernel is compared with the first. For example:
  blasbench kernels int3.cu with_make by_field --grid 1024 --block 64 --arg int3:640Ki

Give an --arg for each parameter:
  7  2.5  true  1+2i   a scalar, in the parameter's type
  hex:0100ff00         the bytes of any other value
  null                 a null pointer
  TYPE:COUNT[:FILL]    a buffer. FILL is uniform, normal, integers, zeros or a number.
  TYPE:@FILE           a buffer with a file's bytes, or with the array of a .npy file
TYPE is one such as f32, bf16, cf64, i32, u64 or float4; bytes; or auto for the parameter's own.
A list in --block or --define makes a variant for each value. --block and --grid may use the
defines, as in --define TILE=16,32 --block TILExTILE --items 1024x1024.
Without a grid, the code is compiled and compared, and nothing is run. That needs no GPU.]]

local opt = bb.options({
  words = { nil, "file kernels", kind = "words" },
  grid = { nil, "blocks, as in 1024 or 64x64", kind = "string" },
  items = { nil, "in place of --grid: the threads that it must have, as in 1Mi", kind = "string" },
  block = { nil, "threads in a block, as in 256 or 16x16, or a list of them", kind = "strings" },
  shared = { nil, "bytes of dynamic shared memory", kind = "number", unit = "bytes" },
  cluster = { nil, "blocks in a cluster, as in 2 or 2x2", kind = "string" },
  cooperative = { false, "make it a cooperative launch" },
  zero = { nil, "the numbers of the arguments to zero before each launch, inside its time" },
  arg = { nil, "the next parameter's value; repeat it", kind = "strings" },
  define = { nil, "NAME, NAME=VALUE or NAME=A,B,C; may repeat", kind = "strings" },
  include = { nil, "a folder of headers; may repeat", kind = "strings" },
  option = { nil, "to compile with, as in --option=--use_fast_math; may repeat", kind = "strings" },
  arch = { nil, "to compile for, as in sm_80 (default: the GPU's, or sm_90a)", kind = "string" },
  mode = { "burst", "burst, sustained or latency" },
  cache = { "warm", "warm or cold" },
  rounds = { nil, "rounds for a verdict (default: 16, or 4 if sustained)", kind = "number" },
  threshold = { 1, "the least difference that counts, in percent" },
  tolerance = { nil, "of floating-point outputs (default: by type)", kind = "number" },
  always_time = { false, "time kernels even if they are the same code" },
  diff = { false, "show where their PTX differs" },
  ptx = { false, "show each one's PTX" },
}, "The words are FILE NAME NAME ...; a name may be FILE:NAME.\n" .. MORE_HELP)
bb.require_one_library()

local NEEDS_SHAPE = "to run the kernels, give both --grid and --block"
---So many can be interleaved, and so share a baseline.
local MAX_VARIANTS = 64

local seed = (bb.settings().seed or {})[1]

---@param format string
---@param ... any
local function usage_error(format, ...)
  error(format:format(...), 0)
end

---Returns every combination of the values of --define. A comma inside brackets or quotes is part
---of a value.
---@return { values: table<string, string>, label: string }[]
local function define_variants()
  local variants = { { values = {}, label = "" } }
  for define in table.concat(opt.define or {}, ";"):gmatch "[^;]+" do
    local name, value = define:match "^%s*([^=]-)%s*=%s*(.-)%s*$"
    name, value = name or define:match "^%s*(.-)%s*$", value or "1"
    local choices = { value }
    if value:find "^[^,]+,.*[^,]$" and not value:find "[(<{[\"']" then
      choices = bb.range(value, true)
    end
    local longer = {}
    for _, variant in ipairs(variants) do
      for _, choice in ipairs(choices) do
        local suffix = choices[2] and (" %s=%s"):format(name, choice) or ""
        local values = bb.merge(variant.values, { [name] = choice })
        table.insert(longer, { values = values, label = variant.label .. suffix })
      end
    end
    if #longer > MAX_VARIANTS then
      usage_error("the lists of --define make more than %d variants, the limit", MAX_VARIANTS)
    end
    variants = longer
  end
  return variants
end

---Puts the values of defines into an extent such as "TILExTILE".
---@param extent? string
---@param defines table<string, string>
---@return string?
local function with_defines(extent, defines)
  return extent and (extent:gsub("[%u_][%u%d_]*", defines))
end

---@param block any
---@param defines table<string, string>
---@return bb.Extent?
local function grid_for(block, defines)
  if not opt.items then
    return with_defines(opt.grid, defines)
  end
  local counts = {}
  for word in (with_defines(opt.items, defines) .. "x"):gmatch "(.-)x" do
    table.insert(counts, math.tointeger(word ~= "" and bb.range(word)[1]) or -1)
  end
  if #counts > 3 or math.min(table.unpack(counts)) < 0 then
    usage_error("--items must be up to three counts, as in 1Mi or 512x512 (got '%s')", opt.items)
  end
  return bb.cover(block, table.unpack(counts))
end

---Appends a kernel with each block of --block.
---@param kernels bb.Kernel[]
---@param kernel bb.Kernel
---@param defines table<string, string>
local function add_launches(kernels, kernel, defines)
  local blocks = opt.block and bb.range(table.concat(opt.block, ","), true) or {}
  for index = 1, math.max(1, #blocks) do
    local block = with_defines(blocks[index], defines) or kernel.settings.block
    if not block and (opt.grid or opt.items) then
      usage_error(NEEDS_SHAPE)
    end
    local label = blocks[2] and ("%s block=%s"):format(kernel.label, block) or kernel.label
    local grid = grid_for(block, defines)
    table.insert(kernels, kernel:with { label = label, block = block, grid = grid })
  end
end

---@return bb.Kernel[]
local function compile()
  local default_file = table.remove(opt.words, 1)
  if not default_file then
    usage_error "give a file and the names of its kernels; see blasbench kernels --help"
  end
  local variants = define_variants()
  if not opt.words[1] then
    -- This finds a file's only kernel, and otherwise raises an error that lists them.
    local defines = variants[1].values
    local spec = { defines = defines, include = opt.include, options = opt.option, arch = opt.arch }
    opt.words[1] = bb.kernel(bb.merge(spec, { file = default_file })).name
  end
  local kernels, times_named = {}, {}
  for _, word in ipairs(opt.words) do
    -- In FILE:NAME, the file has an extension. A double colon belongs to a C++ name.
    local file, name = word:match "^(.*%.%a+):([^:].*)$"
    times_named[word] = (times_named[word] or 0) + 1
    local label = times_named[word] > 1 and ("%s (%d)"):format(word, times_named[word]) or word
    for _, variant in ipairs(variants) do
      local kernel = bb.kernel {
        file = file or default_file,
        name = name or word,
        label = label .. variant.label,
        defines = variant.values,
        include = opt.include,
        options = opt.option,
        arch = opt.arch,
        shared = opt.shared,
        cluster = opt.cluster,
        cooperative = opt.cooperative,
        zero = opt.zero,
        tolerance = opt.tolerance,
      }
      add_launches(kernels, kernel, variant.values)
    end
  end
  if #kernels > MAX_VARIANTS then
    usage_error("that makes %d kernels, and at most %d can be compared", #kernels, MAX_VARIANTS)
  end
  return kernels
end

-- Timing

---Times some kernels, interleaved.
---@param kernels bb.Kernel[]
---@param overrides? table<string, any>
---@return bb.Results
local function measure(kernels, overrides)
  return bb.sweep(bb.merge({
    routine = "kernel",
    impl = kernels,
    device = bb.default_device(),
    seed = seed,
    mode = opt.mode,
    cache = opt.cache,
  }, overrides or {}))
end

---@param ratio number
---@return number
local function percent_change(ratio)
  return 100 * (ratio - 1)
end

---The samples of one measurement share a graph and a place in memory, so their spread would be too
---small. The interval comes from several rounds instead. Each round loads both kernels again, and
---their order alternates.
---@param first bb.Kernel
---@param other bb.Kernel
---@param rounds integer
---@return string verdict
---@return boolean? has_failed
local function timed_verdict(first, other, rounds)
  local first_rows, other_rows = {}, {}
  for round = 1, rounds do
    local first_index = 1 + round % 2
    local other_index = 3 - first_index
    local pair = { [first_index] = first, [other_index] = other }
    local rows = measure(pair, { record = false, check = false })
    if #rows:filter { status = "ok" } < 2 then
      return "no verdict, since a round failed: " .. (rows[1].reason or rows[#rows].reason), true
    end
    first_rows[round], other_rows[round] = rows[first_index], rows[other_index]
  end

  -- `gain` is the slower kernel's time divided by the faster kernel's.
  local time = bb.statistics.ratio_of_pairs(other_rows, first_rows)
  local winner, gain = first, time
  if time.ratio < 1 then
    winner, gain = other, bb.statistics.ratio_of_pairs(first_rows, other_rows)
  end
  if bb.statistics.verdict(gain, 0) ~= "slower" or percent_change(gain.ratio) < opt.threshold then
    local message = "no measurable difference (time %+.2f%% to %+.2f%%, 99%% interval)"
    return message:format(percent_change(time.low), percent_change(time.high))
  end
  return ("%s is faster by %.1f%% (%.1f%% to %.1f%%, 99%% interval)"):format(
    winner.label,
    percent_change(gain.ratio),
    percent_change(gain.low),
    percent_change(gain.high)
  )
end

---Says why two kernels could have different times.
---@param first bb.Kernel
---@param other bb.Kernel
---@return string
local function difference_of(first, other)
  if first:same_code(other) then
    return "the same code with another launch"
  elseif first.ptx == "" or other.ptx == "" then
    return "code with no PTX to compare"
  elseif first.arch ~= other.arch then
    return ("code for %s and not %s"):format(other.arch, first.arch)
  end
  return "different code"
end

-- The command

local default_rounds = opt.mode == "sustained" and 4 or 16
local rounds = math.tointeger(opt.rounds or default_rounds) or 0
if rounds < 2 or rounds > 10000 then
  usage_error "--rounds must be a whole number from 2 to 10000"
elseif opt.mode ~= "burst" and opt.mode ~= "sustained" and opt.mode ~= "latency" then
  usage_error("--mode must be burst, sustained or latency (got '%s')", opt.mode)
elseif opt.grid and opt.items then
  usage_error "--items chooses the grid, so leave --grid out"
elseif (opt.block or opt.arg) and not (opt.grid or opt.items) then
  usage_error(NEEDS_SHAPE)
end

local kernels = compile()
if bb.settings().shard then
  usage_error "kernels are compared on one GPU; leave --shard out"
end
local has_grid = (opt.grid or opt.items) ~= nil
local wants_timing = has_grid and not bb.settings().dry_run
-- Only a GPU has a compute capability.
local can_run = wants_timing and bb.device():info().capability ~= nil
local args
if has_grid then
  -- A dry run opens no GPU, so its buffers are on the CPU.
  local device = bb.device(bb.settings().dry_run and "cpu" or nil)
  args = bb.read_kernel_args(opt.arg or {}, kernels[1].parameters, device, math.tointeger(seed))
end

local lines = { { "kernel", "registers", "spilled (B)", "stack (B)", "shared (B)", "PTX lines" } }
for index, kernel in ipairs(kernels) do
  kernels[index] = kernel:with { args = args }
  local line = { kernel.label }
  for _, name in ipairs { "registers", "spill_bytes", "stack_bytes", "shared_bytes" } do
    table.insert(line, tostring(kernel[name] or "-"))
  end
  table.insert(line, kernel.ptx ~= "" and tostring(#kernel.lines) or "-")
  table.insert(lines, line)
  if opt.ptx then
    io.write(kernel.ptx .. "\n")
  end
end
local first = kernels[1]
local without = first.left_out and ", without the host code at lines " .. first.left_out or ""
local compiler = first.compiler == "nvcc" and " by nvcc" or ""
print(("compiled for %s%s%s\n"):format(first.arch, compiler, without))
print(bb.columns(lines, { false, true, true, true, true, true }))

local rows
if can_run then
  rows = measure(kernels)
  print("\n" .. tostring(rows))
elseif has_grid then
  -- Even without a GPU, planning reports arguments that do not fit the kernels.
  bb.plan { routine = "kernel", impl = kernels, device = "cpu" }
end

local has_error = rows and #rows:filter { status = "error" } > 0
-- This says that a timing was asked for and could not be given.
local is_unanswered = wants_timing and not can_run and #kernels == 1
for index = 2, #kernels do
  local other = kernels[index]
  local is_same_code = first:same_code(other)
  local is_same_launch =
    first.settings.block == other.settings.block and first.settings.grid == other.settings.grid
  local verdict
  if is_same_code and is_same_launch and not (rows and opt.always_time) then
    verdict = "the same code"
  elseif not rows then
    verdict = difference_of(first, other) .. ", which was not timed"
    is_unanswered = is_unanswered or wants_timing
  elseif has_error or rows[1].status ~= "ok" or rows[index].status ~= "ok" then
    verdict = "no verdict, since not all the rows are ok"
  else
    local has_failed
    verdict, has_failed = timed_verdict(first, other, rounds)
    is_unanswered = is_unanswered or has_failed == true
  end
  print(("\n%s against %s: %s"):format(other.label, first.label, verdict))
  if opt.diff and not is_same_code then
    print(("\n- %s\n+ %s\n%s"):format(first.label, other.label, first:diff(other)))
  end
end
if rows and #rows:filter { outputs = "unchanged" } > 0 then
  bb.notice "a kernel changed no buffer, so the compiler may have removed its work"
end
if is_unanswered then
  bb.on_exit(function(status, reason)
    local default_reason = can_run and "a round failed" or "timing needs a GPU"
    return status == 0 and 3 or status, reason or default_reason
  end)
end
