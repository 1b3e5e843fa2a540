-- Correctness alone: every entry point, in every form and at awkward sizes
local bb = require "blasbench"

local opt = bb.options {
  routines = { nil, "routines or entry points, such as gemv,zherk (default: all)", position = 1 },
  cases = { 96, "ordinary cases for each entry point; the others grow with it" },
  large = { false, "also operands of more than 2^31 elements, which take up to 70 GiB" },
}
if not math.tointeger(opt.cases) or opt.cases < 1 or opt.cases > 2000 then
  error("--cases must be a whole number from 1 to 2000", 0)
end

if bb.settings().no_check then
  error("verify does nothing but check, so it takes no --no-check", 0)
end

local can = bb.capabilities()
local choices = { flag = { -2, -1, 0, 1 }, pivoting = { true, false } }
for _, key in ipairs(bb.keys) do
  choices[key.name] = choices[key.name] or key.group == "flag" and key.choices or nil
end

-- The same cases every time. Each value of a list is dealt once before any is dealt again.

math.randomseed(1)
local decks = {}

---@generic T
---@param name string
---@param values T[]
---@return T
local function deal(name, values)
  if not decks[name] or not decks[name][1] then
    decks[name] = table.move(values, 1, #values, 1, {})
  end
  return table.remove(decks[name], math.random(#decks[name]))
end

local real_types = "f32,f64,f16,bf16"
local fewer_types = {
  asumex = "f32,f64,cf32,cf64,hss,tss",
  rotgex = real_types,
  rotmex = real_types,
  rotmgex = real_types,
  gemmgroupedbatchedex = "tf32," .. real_types,
}

---@param routine bb.Routine
---@param entry bb.Entry
---@return string[]
local function types_of(routine, entry)
  local complex = entry.default_type == "cf32"
  return entry.type and { entry.type }
    or fewer_types[routine.name] and bb.range(fewer_types[routine.name])
    or routine.has.compute and bb.range "f32,tf32,f64,cf32,cf64,hhh,f16,hss,bf16,tss,i8"
    or routine.level == 1 and bb.range "f32,f64,cf32,cf64,f16,bf16"
    or bb.range(complex and "cf32,ci8" or "f32,f16,hss,bf16,tss")
end

---Every combination of uplo, trans, side, diag and the like.
---@param routine bb.Routine
---@return table<string, any>[]
local function forms_of(routine)
  local forms = { {} }
  for _, key in ipairs(bb.keys) do
    if routine.has[key.name] and choices[key.name] then
      local more = {}
      for _, form in ipairs(forms) do
        for _, value in ipairs(choices[key.name]) do
          more[#more + 1] = bb.merge(form, { [key.name] = value })
        end
      end
      forms = more
    end
  end
  return forms
end

local sizes = {
  [0] = { 0, 1, 2, 3, 5, 8, 16, 17, 31, 32, 33, 65, 130 },
  { 0, 1, 2, 7, 32, 33, 255, 1000, 4097, 70001 },
  { 0, 1, 2, 3, 17, 32, 33, 65, 127, 128, 200, 257, 513 },
  { 0, 1, 2, 3, 8, 17, 32, 33, 64, 65, 127, 130, 264 },
}
local widths = { 0, 1, 2, 5, 16, 40 }
local lists = {
  kl = widths,
  ku = widths,
  incx = { 1, 1, 2, -1, -3 },
  incy = { 1, 1, 3, -1, -2 },
  batch = { 1, 2, 2, 3, 3, 7, 7, 0 },
  group_count = { 1, 2, 3 },
  group_size = { 1, 2, 5 },
  stridea = { false, false, 0 },
  int64 = { false, can.has_64_bit_variants },
  pointer_mode = { "host", "device" },
}

---@param routine bb.Routine
---@param type string
---@param name string
---@return any[]
local function numbers_for(routine, type, name)
  local real = name == "c"
  for _, argument in ipairs(routine.arguments) do
    real = real or argument.name == name and argument.real
  end
  -- With a complex alpha, herkx's product would not be Hermitian.
  local complex = type:find "^c" and not real and routine.name ~= "herkx"
  return type == "i8" and { 0, 1, 1, 2, -3 } or { 0, 1, 1, -2.5, complex and "0.3-1.7i" or 0.7 }
end

---@param routine bb.Routine
---@param case table<string, any> has its routine, type and form
---@return table<string, any>
local function ordinary(routine, case)
  for name in ("m n k nrhs"):gmatch "%S+" do
    local band = name == "k" and routine.band_width
    case[name] = routine.has[name] and deal(name, band and widths or sizes[routine.level]) or nil
    case[name] = case[name] and case.type == "i8" and 4 * case[name] or case[name]
  end
  for name in ("alpha beta c s"):gmatch "%S+" do
    local read = routine.has[name]
    case[name] = read and deal(name, numbers_for(routine, case.type, name)) or nil
  end
  for _, key in ipairs(bb.keys) do
    if
      lists[key.name]
      and routine.has[key.name]
      and (routine.entries[1] or key.name == "batch")
    then
      case[key.name] = deal(key.name, lists[key.name]) or nil
    end
  end
  if routine.has.uplo and routine.has.k and routine.level == 3 and case.trans ~= "N" then
    local hermitian = routine.name:find "her"
    case.trans = hermitian and "C" or case.type:find "^c" and "T" or case.trans
  end
  if routine.name == "gemm" then -- whose batches are cuBLASLt's
    case.batch, case.stridea = nil, nil
  elseif routine.has.group_count then
    case.pointer_mode = nil
  elseif routine.name == "matinvbatched" then
    case.n = math.min(case.n, 32)
  elseif routine.name == "gelsbatched" then
    case.m, case.n, case.trans = math.max(case.m, case.n), math.min(case.m, case.n), "N"
  end
  return case
end

-- Long sums are split among processors, and a ragged end is where terms get lost.
---@param routine bb.Routine
---@param case table<string, any>
local function deepen(routine, case)
  local step = case.type == "i8" and 4 or 1
  case.m = routine.has.m and deal("deep m", { 16, 64, 128, 128, 200 }) or nil
  case.n = deal("deep n", { 8, 64, 128, 128, 136 })
  case.k = 64 * math.random(64, 400) + step * deal("rest", { 1, 2, 8, 8, 13, 16, 24, 40, 56, 63 })
  case.alpha = 1
  case.batch = case.batch and 2
end

---@param routine bb.Routine
---@param case table<string, any>
local function multiply_members(routine, case)
  for name in ("m n k nrhs"):gmatch "%S+" do
    case[name] = routine.has[name] and (case.type == "i8" and 4 or name == "m" and 4 or 3) or nil
  end
  case.alpha = case.alpha and 1
  if routine.has.group_size then
    case.group_count, case.group_size = 2, 35001
  else
    case.batch = deal("members", { 65536, 70001 })
  end
end

---The least sizes at which the largest operand has more than 2^31 elements.
---@param routine bb.Routine
---@return table<string, any>?
local function large_sizes(routine)
  local has, name, square = routine.has, routine.name, 46341
  if has.group_size or has.batch and name:find "batched" then
    local members = (1 << 21) + 1
    return has.group_size and { size = 32, group_count = 1, group_size = members }
      or { size = 32, batch = members }
  elseif routine.level == 1 then
    return has.n and { n = (1 << 31) + 1 } or nil
  elseif has.kl or routine.band_width then
    return has.kl and { size = 1 << 20, kl = 1024, ku = 1024 } or { n = 1 << 17, k = 1 << 14 }
  elseif has.side and has.uplo then
    return { m = 64, n = (1 << 25) + 1 }
  end
  return {
    size = (name:find "^.p" or name == "trttp") and 1 << 16 or square,
    k = has.k and 16 or nil,
  }
end

local cases, wanted = {}, {}
for _, name in ipairs(opt.routines or {}) do
  if not bb.routine(name).entries[1] and not can.tunable_impl then
    error(name .. " is cuBLASLt's, and needs a GPU", 0)
  end
  wanted[name:lower()] = true
end

---@param routine bb.Routine
---@param base table<string, any>
---@param share number of the cases of an entry point
local function add_cases(routine, base, share)
  local forms = forms_of(routine)
  ---@param count number
  ---@param change? fun(routine: bb.Routine, case: table<string, any>)
  local function add(count, change)
    for _ = 1, math.ceil(count) do
      local case = ordinary(routine, bb.merge(base, deal("form", forms)))
      if change then
        change(routine, case)
      end
      if case.impl then
        case.int64 = nil
      end
      cases[#cases + 1] = case
    end
  end
  decks = {}
  add(math.max(#forms, opt.cases * share))
  if routine.level == 3 and routine.has.k then
    add(opt.cases / (routine.name == "gemmex" and 1 or 12), deepen)
  end
  if routine.name:find "batched" then
    add(1, multiply_members)
  end
end

for _, routine in ipairs(bb.routines) do
  for index, entry in ipairs(routine.entries) do
    if not opt.routines or wanted[routine.name] or wanted[entry.name] then
      local types = types_of(routine, entry)
      for _, type in ipairs(types) do
        add_cases(routine, { routine = routine.name, type = type }, math.max(1 / #types, 1 / 4))
      end
      local large = opt.large and (index == 1 or wanted[entry.name]) and large_sizes(routine)
      cases[#cases + 1] = large and bb.merge(large, { routine = entry.name }) or nil
    end
  end
  if routine.has.order and can.tunable_impl and (not opt.routines or wanted[routine.name]) then
    for _, type in ipairs(bb.range "f32,f64,cf32,f16,bf16") do
      add_cases(routine, { routine = routine.name, type = type, impl = can.tunable_impl }, 1 / 4)
    end
  end
end

-- Half of the leading dimensions get padding, beyond the least that a plan has. Long sums mostly
-- get what it takes to align them, since only then do the fastest kernels run.
for index, row in ipairs(bb.plan { cases = cases, device = bb.default_device(), seed = 1 }) do
  for name in ("lda ldb ldc lda_inv"):gmatch "%S+" do
    local padding = deal("padding", { 0, 0, 0, 1, 3, 8 }) * (row.type == "i8" and 4 or 1)
    if row[name] and (row.k or 0) > 4096 and index % 4 > 0 then
      padding = -row[name] % 8
    end
    cases[index][name] = row[name] and padding > 0 and row[name] + padding or nil
  end
end

local results = bb.sweep { cases = cases, mode = "untimed" }

---@param row bb.Row
---@return string
local function command_for(row)
  local words = { "blasbench sweep", row.routine }
  for _, key in ipairs(bb.keys) do
    local value = row[key.name]
    if value ~= nil and value ~= key.default and key.name ~= "routine" and key.name ~= "size" then
      words[#words + 1] = ("--%s=%s"):format(key.name:gsub("_", "-"), value)
    end
  end
  local library = bb.settings().library
  words[#words + 1] = library and "--library='" .. library:gsub("'", [['\'']]) .. "'"
  return table.concat(words, " ")
end

local statuses = { "ok", "wrong", "error", "unsupported", "planned" }
local lines =
  { { "routine", "functions", "ok", "wrong", "error", "unsupported", "worst error ratio" } }
local total, functions, twins = {}, 0, 0
for _, group in ipairs(results:group "routine") do
  local count, seen, own, worst = {}, {}, 0, 0
  for _, row in ipairs(group) do
    count[row.status] = (count[row.status] or 0) + 1
    total[row.status] = (total[row.status] or 0) + 1
    worst = math.max(worst, row.status == "ok" and row.error_ratio or 0)
    if (row.status == "ok" or row.status == "wrong") and not seen[row.symbol] then
      seen[row.symbol], own = true, own + 1
      total[row.symbol] = true
    end
  end
  local line = { group[1].routine, tostring(own) }
  for index = 1, 4 do
    line[#line + 1] = tostring(count[statuses[index]] or 0)
  end
  line[#line + 1] = ("%.2f"):format(worst)
  lines[#lines + 1] = line
end
for _, routine in ipairs(bb.routines) do
  for _, entry in ipairs(routine.entries) do
    local name = "cblas_" .. entry.name
    functions = functions
      + ((total[entry.symbol] or total[name] or total[name .. "_sub"]) and 1 or 0)
    twins = twins + (total[entry.symbol_64 or ""] and 1 or 0)
  end
end
if not total.planned then
  print(bb.columns(lines, { false, true, true, true, true, true, true }) .. "\n")
end

for _, row in ipairs(results:filter { status = { "wrong", "error" } }) do
  print(("%s: %s\n  %s"):format(row.status, row.reason, command_for(row)))
end
local counts = {}
for _, status in ipairs(statuses) do
  counts[#counts + 1] = total[status] and total[status] .. " " .. status
end
local ran = ("; they ran %d entry points and %d of their _64 twins"):format(functions, twins)
print(("%d cases: %s%s"):format(#results, table.concat(counts, ", "), total.planned and "" or ran))
