-- cublasMatmulBench's command line and output, with the result checked
local bb = require "blasbench"

local HELP = [[
Flags, each written as -key=value; the last repeat wins:
  -P=CODE            precision (sss): %s
  -m= -n= -k=        op(A) is m x k, and op(B) is k x n (2048)
  -A= -B=            alpha (1) and beta (1)
  -ta= -tb=          0 as it is, 1 transposed, 2 conjugated too (0)
  -lda= -ldb= -ldc=  leading dimensions (the stored rows); D uses ldc
  -T= -W=            timed calls (1), and the calls before them (100)
  -p=                data: 0 or z for zeros, r for normal, anything else for uniform
  -sd=               standard deviation of normal data
  -sf_p=u            block scales are uniform, with this flag or without
  -m_outOfPlace=1    D is apart from C; always so when their types differ
  -m_epilogue=       Default, Bias, Gelu, ReLu, ReLuBias or GeluBias
  -za=1 -zb=1 -zc=1 -zd=1
                     that matrix lies in pinned host memory
  -tune=1            time the heuristic's algorithms, and use the fastest
  -strided_batch=1   a batch of -N= members, which -batch_strideA= (B, C, D) may space
  -C=1               see first that memory suffices, as is always done
  -s                 list the devices
  -h, -help          print this

The result is checked before it is timed. Success exits 0, and any failure 255.]]

local FAILED = 255

local precisions, codes = {}, {}
for _, precision in ipairs(bb.precisions) do
  if precision.code then
    precisions[precision.code], codes[#codes + 1] = precision, precision.code
  end
end

---Scripts search the merged output for these words, so no other line may have them.
---@param message string
---@return string
local function masked(message)
  message = message:gsub("CUDA_", ""):gsub("([Cc][Uu])[Dd]([Aa])", "%1*%2")
  message = message:gsub("([Gg][Ff][Ll])[Oo]([Pp][Ss])", "%1*%2")
  for word in ("FP4 FP8 INT8 FP16 BF16 TF32 FP32"):gmatch "%S+" do
    message = message:gsub(word, word:sub(1, 1) .. "*" .. word:sub(3))
  end
  return message
end

---A message of the engine's, in the words of this command line.
---@param message string
---@return string
local function in_flags(message)
  message = message:gsub("; impl=reference.*", "")
  message = message:gsub("transa=T and transb=N", "-ta=1 and -tb=0")
  message = message:gsub("out_of_place=true", "-m_outOfPlace=1")
  return (
    message:gsub("%f[%w]stride([a-d])%f[%W]", function(matrix)
      return "-batch_stride" .. matrix:upper()
    end)
  )
end

-- Reading the flags. A reader returns a flag's value, or nil and what it must be.

---@alias Reader fun(text: string): any, string?

---@param least integer
---@param most? integer
---@return Reader
local function whole(least, most)
  return function(text)
    local value = text:find "^%+?%d+$" and math.tointeger(tonumber(text))
    if value and value >= least and value <= (most or value) then
      return value
    end
    return nil, ("a whole number from %d%s"):format(least, most and " to " .. most or " up")
  end
end

---@param names string[]
---@return Reader
local function one_of(names)
  return function(text)
    for _, name in ipairs(names) do
      if name:lower() == text:lower() then
        return name
      end
    end
    return nil, "one of " .. table.concat(names, ", ")
  end
end

---@type Reader
local function scalar(text)
  return pcall(bb.parts, text) and text or nil, "a number"
end

---@type Reader
local function positive(text)
  local value = tonumber(text)
  return value and value > 0 and value or nil, "a number above 0"
end

---@type Reader
local function any(text)
  return text ~= "" and text or nil, "given a value"
end

local epilogues = {
  Default = "default",
  Bias = "bias",
  Gelu = "gelu",
  ReLu = "relu",
  ReLuBias = "relu_bias",
  GeluBias = "gelu_bias",
}

---@type table<string, Reader>
local readers = {
  P = one_of(codes),
  m_epilogue = one_of { "Default", "Bias", "Gelu", "ReLu", "ReLuBias", "GeluBias" },
}
for names, reader in pairs {
  ["m n k"] = whole(1),
  ["T"] = whole(1, 10000000),
  ["W"] = whole(0, 1000000000),
  ["N"] = whole(1, 0x7fffffff),
  ["lda ldb ldc batch_strideA batch_strideB batch_strideC batch_strideD"] = whole(0),
  ["ta tb"] = whole(0, 2),
  ["m_outOfPlace za zb zc zd tune strided_batch C"] = whole(0, 1),
  ["A B"] = scalar,
  ["sd"] = positive,
  ["p sf_p"] = any,
} do
  for name in names:gmatch "%S+" do
    readers[name] = reader
  end
end

---@param words string[]
---@return table<string, any>
local function read_flags(words)
  ---@type table<string, any>
  local flags = { P = "sss", m = 2048, n = 2048, k = 2048, A = 1, B = 1, T = 1, W = 100 }
  local texts, names = {}, {}
  for index, given in ipairs(words) do
    local word = given:gsub("%s+$", "") -- a line from a CRLF file ends in a carriage return
    local name, text = word:match "^%-([%w_]+)=(.*)$"
    if word == "-s" or word == "-h" or word == "-help" then
      flags[word:sub(2, 2)] = true
    elseif readers[word:match "^%-(.*)"] then
      local following = (words[index + 1] or ""):match "^[^-].*" or "VALUE"
      error(("%s needs its value after '='; write %s=%s"):format(word, word, following), 0)
    elseif readers[name] then
      texts[name], names[#names + 1] = text, name
    elseif word ~= "" then
      error(("'%s' is not a flag; -h lists them"):format(word), 0)
    end
  end
  for _, name in ipairs(names) do
    local value, wanted = readers[name](texts[name])
    flags[name] = value or error(("-%s must be %s (got '%s')"):format(name, wanted, texts[name]), 0)
  end
  return flags
end

---@param flags table<string, any>
---@param device bb.DeviceName
---@return bb.Sweep
local function case_of(flags, device)
  local operations = { [0] = "N", "T", "C" }
  local fills = { ["0"] = "zeros", z = "zeros", r = "normal" }
  local case = {
    routine = "gemm",
    device = device,
    impl = bb.capabilities(device).tunable_impl,
    type = flags.P,
    transa = operations[flags.ta or 0],
    transb = operations[flags.tb or 0],
    alpha = flags.A,
    beta = flags.B,
    out_of_place = flags.m_outOfPlace == 1,
    epilogue = epilogues[flags.m_epilogue],
    batch = flags.strided_batch == 1 and flags.N or 1,
    fill = fills[flags.p] or "uniform",
    amplitude = flags.p == "r" and flags.sd or nil,
    mode = "counted",
    warmup = flags.W,
    repeats = flags.T,
  }
  for name in ("m n k lda ldb ldc"):gmatch "%S+" do
    case[name] = flags[name]
  end
  for matrix in ("ABCD"):gmatch "." do
    case["stride" .. matrix:lower()] = case.batch > 1 and flags["batch_stride" .. matrix] or nil
    if flags["z" .. matrix:lower()] == 1 then
      case.pinned = (case.pinned or "") .. matrix
    end
  end
  -- In place, D is C.
  local precision = precisions[flags.P]
  if not case.out_of_place and precision.c == precision.out then
    case.stridec = case.stridec or case.strided
    case.strided = case.strided ~= case.stridec and case.strided or nil
  end
  return case
end

-- The output

---A scalar as the library gets it: its bits, and its value.
---@param row bb.Row
---@param name string
---@return string
local function scalar_text(row, name)
  local type = bb.scalar_type(row) --[[@as string]]
  local part_type = type:gsub("^c", "")
  ---@param part number
  ---@return string
  local function hex_of(part)
    local high_byte_first = bb.encode(part_type, part):reverse()
    return ("%02x"):rep(#high_byte_first):format(high_byte_first:byte(1, -1))
  end
  local re, im = bb.parts(row[name])
  local bits = hex_of(re)
  if type ~= part_type then
    bits = bits .. hex_of(im)
  end
  local value = im == 0 and ("%g"):format(re) or ("%g%+gi"):format(re, im)
  return ("(0x%s, %s)"):format(bits, value)
end

---@param row bb.Row
local function print_arguments(row)
  print "testing cublasLt"
  local shape = "#### args: ta=%s tb=%s m=%d n=%d k=%d  alpha = %s beta= %s"
  local alpha, beta = scalar_text(row, "alpha"), scalar_text(row, "beta")
  print(shape:format(row.transa, row.transb, row.m, row.n, row.k, alpha, beta))
  local steps = "#### args: lda=%d ldb=%d ldc=%d ldd=%d loop=%d"
  print(steps:format(row.lda, row.ldb, row.ldc, row.ldd or row.ldc, row.repeats))
  io.stdout:flush()
end

---@param row bb.Row
local function print_times(row)
  local line = "^^^^ gpu time statistics: runs " .. row.samples
  local fields = { "time_us", "min_us", "p20_us", "median_us", "max_us" }
  for index, label in ipairs { "mean", "min", "20 percent", "50 percent", "max" } do
    line = ("%s, %s %f ms"):format(line, label, row[fields[index]] / 1e3)
  end
  print(line)
  local elapsed = row.time_us * row.samples / 1e6
  print(("^^^^ CUDA : elapsed = %g sec,  Gflops = %.3f "):format(elapsed, row.gflops or 0))
end

---@param given? bb.DeviceName[]
local function list_devices(given)
  local names = given or bb.range("0:" .. math.max(bb.gpu_count() - 1, 0))
  for _, name in ipairs(names) do
    local info = bb.device(name):info()
    local facts = { info.card, bb.bytes_text(info.memory_bytes) }
    facts[3] = info.capability and "compute capability " .. info.capability
    facts[#facts + 1] = info.uuid
    print(masked(("device %s: %s"):format(name, table.concat(facts, ", "))))
  end
end

-- Running

---Times the heuristic's algorithms down the list and up again, so that heat favours none.
---@param case bb.Sweep
---@return string? algo
local function tune(case)
  local trial = bb.merge(case, { mode = "burst", algo = "all", record = false })
  trial.warmup, trial.repeats = nil, nil
  local first, candidates = bb.sweep(trial), {}
  for index = #first, 1, -1 do
    local row = first[index]
    if row.status == "ok" then
      trial.algo, trial.check = row.algo, false
      table.insert(candidates, 1, { row, bb.run(trial) })
    elseif row.status == "wrong" then
      error(("-tune: algorithm %s gave a wrong result: %s"):format(row.algo, row.reason), 0)
    end
  end
  if not candidates[1] then
    return nil
  end
  local best = candidates[bb.statistics.fastest(candidates)][1]
  bb.notice(("-tune chose %s of %d: %s"):format(best.algo, #first, best.algorithm))
  return best.algo
end

---@param flags table<string, any>
local function give_hints(flags)
  if precisions[flags.P].input == "i8" and (flags.ta ~= 1 or (flags.tb or 0) ~= 0) then
    bb.notice "this code is much faster with -ta=1 -tb=0"
  end
  for name in ("N batch_strideA batch_strideB batch_strideC batch_strideD"):gmatch "%S+" do
    if (flags[name] or 1) > 1 and flags.strided_batch ~= 1 then
      bb.notice(("-%s counts only with -strided_batch=1"):format(name))
    end
  end
  if flags.sd and flags.p ~= "r" then
    bb.notice "-sd counts only with -p=r"
  end
  if flags.p and not flags.p:find "^[01zrt]$" then
    bb.notice "the data is uniform; for zeros write -p=0, and for normal data -p=r"
  end
  if tonumber(flags.A) == 0 then
    bb.notice "with -A=0 no product is formed, so the rate is 0"
  end
  if flags.sf_p and flags.sf_p ~= "u" then
    bb.notice "block scales are uniform, whatever -sf_p says"
  end
end

local started, measured = false, nil

-- The rate is printed last of all, when nothing can fail any more.
bb.on_exit(function(status, reason)
  if measured and measured.status == "ok" and status == 0 then
    print_times(measured)
  end
  -- A stream that is buffered by line does not report the failure of a write that ends a line.
  local last = started and "testing cublasLt " .. (status == 0 and "pass" or "fail") or ""
  local written = io.stdout:write(last) and io.stdout:flush()
  written = io.stdout:write(started and "\n" or "") and io.stdout:flush() and written
  status = (written or status ~= 0) and status or FAILED
  reason = measured and measured.reason or reason
  return (status == 0 or status == 130) and status or FAILED, reason and masked(in_flags(reason))
end)

local help =
  HELP:format((table.concat(codes, " "):gsub(("."):rep(42) .. "%S*", "%0\n" .. (" "):rep(20), 1)))
local flags = read_flags(bb.options({ flags = { {}, kind = "words" } }, help).flags)
local settings = bb.settings()
if flags.h then
  print(help .. "\nThe options of every blasbench command work too; --help lists them.")
  return
elseif flags.s then
  return list_devices(settings.device)
elseif #(settings.device or {}) > 1 or #(settings.seed or {}) > 1 then
  error("one run prints one rate, so --device and --seed take one value each", 0)
end

local case = case_of(flags, settings.device and settings.device[1] or 0)
local planned = bb.plan(case)[1]
give_hints(flags)
if settings.dry_run then
  return bb.run(case)
end
started = true
print_arguments(planned)
if flags.tune == 1 and bb.capabilities(case.device).tunable_impl then
  case.algo = tune(case)
end
measured = bb.run(case)
