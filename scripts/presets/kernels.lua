-- Which of some CUDA kernels is fastest, or whether they are the same code
local bb = require "blasbench"

local MORE_HELP = [[
Each kernel is held against the first. For example:
  blasbench kernels int3.cu with_make by_field --grid 1024 --block 64 --arg int3:640Ki

Give an --arg for each parameter:
  7  2.5  true  1+2i   a scalar, in the parameter's type
  hex:0100ff00         the bytes of any other value
  null                 a null pointer
  TYPE:COUNT[:FILL]    a buffer. FILL is uniform, normal, integers, zeros or a number.
  TYPE:@FILE           a buffer with a file's bytes
TYPE is one such as f32, bf16, cf64, i32, u64 or float4; bytes; or auto for the parameter's own.
Without a GPU or without --grid, the code is compiled and compared, and nothing is run.]]

local opt = bb.options({
  words = { kind = "words" },
  grid = { nil, "blocks, as in 1024 or 64x64", kind = "string" },
  block = { nil, "threads in a block, as in 256 or 16x16", kind = "string" },
  shared = { 0, "bytes of dynamic shared memory" },
  arg = { nil, "the next parameter's value; repeat it", kind = "strings" },
  define = { nil, "NAME or NAME=VALUE; may repeat", kind = "strings" },
  include = { nil, "a folder of headers; may repeat", kind = "strings" },
  option = { nil, "for NVRTC, as in --option=--use_fast_math; may repeat", kind = "strings" },
  arch = { nil, "to compile for, as in sm_80 (default: the card's, or sm_90a)", kind = "string" },
  mode = { "burst", "burst, sustained or latency" },
  cache = { "warm", "warm or cold" },
  rounds = { nil, "races for a verdict (default: 16, or 4 if sustained)", kind = "number" },
  threshold = { 1, "the least difference that counts, in percent" },
  tolerance = { nil, "of floating-point outputs (default: by type)", kind = "number" },
  always_time = { false, "race kernels even if they are the same code" },
  diff = { false, "show where their PTX differs" },
  ptx = { false, "show each one's PTX" },
}, "The words are FILE NAME NAME ...; a name may be FILE:NAME.\n" .. MORE_HELP)

local seed = (bb.settings().seed or {})[1]

---@param message string
---@param ... any
---@return any
local function refuse(message, ...)
  error(message:format(...), 0)
end

---@return bb.Kernel[]
local function compile()
  local file, kernels, seen = table.remove(opt.words, 1), {}, {}
  if not opt.words[1] then
    refuse "give a file and the names of its kernels; see blasbench kernels --help"
  end
  for index, word in ipairs(opt.words) do
    local other, name = word:match "^(.*%.%a+):([^:].*)$"
    seen[word] = (seen[word] or 0) + 1
    kernels[index] = bb.kernel {
      file = other or file,
      name = name or word,
      label = seen[word] > 1 and ("%s (%d)"):format(word, seen[word]) or word,
      defines = opt.define and table.concat(opt.define, ";"),
      include = opt.include,
      options = opt.option,
      arch = opt.arch,
      tolerance = opt.tolerance,
    }
  end
  return kernels
end

local whole_bytes = {
  bytes = 1, u8 = 1, char = 1, uchar = 1, i16 = 2, u16 = 2, short = 2, ushort = 2,
  i32 = 4, u32 = 4, int = 4, uint = 4, i64 = 8, u64 = 8, long = 8, ulong = 8,
}
local float_named = { half = "f16", float = "f32", double = "f64" }

---@param name string
---@param parameter bb.Parameter
---@return string type of the buffer that holds such elements
---@return integer count of its elements to one of these
---@return integer? width in bytes of each whole number in one; 0 if that is not known
local function holder_of(name, parameter)
  local base, parts = name:match "^(%a+)([1-4])$"
  local kind, bytes = parameter.kind, parameter.element_bytes
  local width = whole_bytes[name] or whole_bytes[base]
  if name == "auto" and bytes == 0 then
    refuse "auto needs a pointer to a complete type; name one, or bytes"
  elseif name == "auto" and bb.element_bytes(kind) then
    return kind, bytes // bb.element_bytes(kind)
  elseif name == "auto" then
    width = kind ~= "other" and bytes or 0
  elseif width then
    bytes = width * (whole_bytes[name] and 1 or math.tointeger(parts))
  else
    return float_named[base or name] or name, float_named[base] and math.tointeger(parts) or 1
  end
  return width == 4 and "i32" or "i8", width == 4 and bytes // 4 or bytes, width
end

---@param buffer bb.Buffer
---@param width integer
---@param number number
---@return bb.Buffer
local function fill_whole(buffer, width, number)
  local fits, bytes = pcall(string.pack, (number < 0 and "<i" or "<I") .. width, number)
  if not fits then
    refuse(width > 0 and "%s does not fit that type" or "name the type to fill it with %s", number)
  end
  return buffer:copy(bytes:rep(buffer.type == "i32" and #buffer or #buffer // width))
end

---@param word string
---@param parameter bb.Parameter
---@param index integer
---@return bb.Buffer
local function buffer_of(word, parameter, index)
  local name, rest = word:match "^([^:]*):(.*)$"
  local type, each, width = holder_of(name:lower(), parameter)
  if rest:find "^@" then
    local file <close>, cause = io.open(rest:sub(2), "rb")
    local bytes = file and file:read "a" or refuse("cannot read %s", cause or rest:sub(2))
    return bb.device():buffer(type, bytes)
  end
  local count, fill = rest:match "^([^:,]+):?(.*)$"
  count = count and bb.range(count)[1]
  if math.type(count) ~= "integer" or count < 0 or count > 1 << 47 then
    refuse "write TYPE:COUNT, as in f32:1Mi"
  end
  local buffer, number = bb.device():buffer(type, count * each), tonumber(fill)
  if width and number and number ~= 0 then
    return fill_whole(buffer, width, number)
  end
  -- Whole numbers are often indices, which random ones would send astray.
  fill = fill ~= "" and fill or width and "zeros" or "uniform"
  return buffer:fill(number or fill, (math.tointeger(seed) or 0) + index)
end

---@param word string
---@param parameter bb.Parameter
---@param index integer
---@return any
local function value_of(word, parameter, index)
  local hex = word:match "^hex:(.*)$"
  if hex then
    return hex:find "^%x+$" and #hex % 2 == 0 and hex:gsub("..", function(digits)
      return string.char(tonumber(digits, 16))
    end) or refuse "hex takes two digits for each byte"
  elseif word:find ":" then
    return buffer_of(word, parameter, index)
  elseif word == "null" and parameter.pointer then
    return false
  end
  local values = bb.range(word)
  local value = tonumber(word) or #values == 1 and values[1]
  if values[2] or type(value) == "string" and not pcall(bb.parts, value) then
    refuse "it is neither a number nor TYPE:COUNT"
  end
  return value
end

---@param first bb.Kernel
---@return any[]
local function arguments(first)
  local args = {}
  for index, word in ipairs(opt.arg or {}) do
    local ok, value = pcall(value_of, word, first.parameters[index] or { element_bytes = 1 }, index)
    args[index] = value
    if not ok then
      refuse("--arg %s: %s", word, value)
    end
  end
  return args
end

---@param kernels bb.Kernel[]
---@param more? table
---@return bb.Results
local function race(kernels, more)
  return bb.sweep(bb.merge({
    routine = "kernel",
    impl = kernels,
    device = bb.default_device(),
    seed = seed,
    grid = opt.grid,
    block = opt.block,
    shared = opt.shared,
    mode = opt.mode,
    cache = opt.cache,
  }, more or {}))
end

---The samples of one race share its graph and its place in memory, so their spread would be too
---small. The interval comes from whole races, each loaded afresh, in alternating order.
---@param first bb.Kernel
---@param other bb.Kernel
---@param rounds integer
---@return string verdict
---@return boolean? failed
local function timed_verdict(first, other, rounds)
  local first_rows, other_rows = {}, {}
  for round = 1, rounds do
    local place = 1 + round % 2
    local rows =
      race({ [place] = first, [3 - place] = other }, { record = false, check = false })
    if #rows:filter { status = "ok" } < 2 then
      return "no verdict, since a race failed: " .. (rows[1].reason or rows[#rows].reason), true
    end
    first_rows[round], other_rows[round] = rows[place], rows[3 - place]
  end
  ---@param ratio number
  ---@return number
  local function percent(ratio)
    return 100 * (ratio - 1)
  end
  local time = bb.statistics.ratio_of_pairs(other_rows, first_rows)
  local winner, gain = first, time
  if time.ratio < 1 then
    winner, gain = other, bb.statistics.ratio_of_pairs(first_rows, other_rows)
  end
  if bb.statistics.verdict(gain, 0) ~= "slower" or percent(gain.ratio) < opt.threshold then
    local message = "no measurable difference (time %+.2f%% to %+.2f%%, 99%% interval)"
    return message:format(percent(time.low), percent(time.high))
  end
  local message = "%s is faster by %.1f%% (%.1f%% to %.1f%%, 99%% interval)"
  return message:format(winner.label, percent(gain.ratio), percent(gain.low), percent(gain.high))
end

local rounds = math.tointeger(opt.rounds or opt.mode == "sustained" and 4 or 16) or 0
if rounds < 2 or rounds > 10000 then
  refuse "--rounds must be a whole number from 2 to 10000"
elseif not ({ burst = true, sustained = true, latency = true })[opt.mode] then
  refuse("--mode must be burst, sustained or latency (got '%s')", opt.mode)
elseif (opt.grid or opt.block or opt.arg) and not (opt.grid and opt.block) then
  refuse "to run the kernels, give both --grid and --block"
end

local kernels = compile()
local first, rows = kernels[1], nil
if bb.settings().shard then
  error("kernels are compared on one card; leave --shard out", 0)
end
local args = opt.grid and not bb.settings().dry_run and arguments(first)
local runs = args and bb.device():info().capability
local lines = { { "kernel", "registers", "spilled (B)", "stack (B)", "shared (B)", "PTX lines" } }
for index, kernel in ipairs(kernels) do
  kernels[index] = kernel:with { args = args or nil }
  local counts =
    { kernel.registers, kernel.spill_bytes, kernel.stack_bytes, kernel.shared_bytes, #kernel.lines }
  lines[index + 1] = { kernel.label }
  for column, count in ipairs(counts) do
    lines[index + 1][column + 1] = tostring(count)
  end
  io.write(opt.ptx and kernel.ptx .. "\n" or "")
end
first = kernels[1]
local without = first.left_out and ", without the host code at lines " .. first.left_out or ""
print(("compiled for %s%s\n"):format(first.arch, without))
print(bb.columns(lines, { false, true, true, true, true, true }))
if runs then
  rows = race(kernels)
  print("\n" .. tostring(rows))
elseif args then
  bb.plan { routine = "kernel", impl = kernels, grid = opt.grid, block = opt.block }
end

local failed, unanswered = rows and #rows:filter { status = "error" } > 0, false
for index = 2, #kernels do
  local other, verdict = kernels[index], "different code, which was not timed"
  local same = first:same_code(other)
  if same and not (rows and opt.always_time) then
    verdict = "the same code"
  elseif rows and (failed or rows[1].status ~= "ok" or rows[index].status ~= "ok") then
    verdict = "no verdict, since not all the rows are ok"
  elseif rows then
    local has_failed
    verdict, has_failed = timed_verdict(first, other, rounds)
    unanswered = unanswered or has_failed == true
  else
    unanswered = unanswered or type(args) == "table"
  end
  print(("\n%s against %s: %s"):format(other.label, first.label, verdict))
  if opt.diff and not same then
    print(("\n- %s\n+ %s\n%s"):format(first.label, other.label, first:diff(other)))
  end
end
if rows and #rows:filter { outputs = "unchanged" } > 0 then
  bb.notice "a kernel changed no buffer, so the compiler may have removed its work"
end
if unanswered or args and not runs and not kernels[2] then
  bb.on_exit(function(status, reason)
    return status == 0 and 3 or status, reason or runs and "a race failed" or "timing needs a GPU"
  end)
end
