-- Correctness alone: every entry point, in every form and at awkward sizes
local bb = require "blasbench"

local opt = bb.options {
  routines = { nil, "routines or entry points, such as gemv,zherk (default: all)", position = 1 },
  cases = { 96, "ordinary cases for each entry point; the others grow with it" },
  large = { false, "also operands of more than 2^31 elements, which take up to 70 GiB" },
}
bb.require_one_library()
if not math.tointeger(opt.cases) or opt.cases < 1 or opt.cases > 2000 then
  error("--cases must be a whole number from 1 to 2000", 0)
end

if bb.settings().no_check then
  error("verify does nothing but check, so it takes no --no-check", 0)
end

local capabilities = bb.capabilities()

-- Making the cases
--
-- The seed is fixed, so every run has the same cases. Any change to the number or the order of the
-- calls of `deal` and math.random changes all the cases that follow.

math.randomseed(1)
local decks = {}

---Picks a random value from a list, as if dealing from a deck of cards. The deck is filled again
---when it is empty, or when its first value is false.
---@generic T
---@param name string The deck's name.
---@param values T[]
---@return T
local function deal(name, values)
  if not decks[name] or not decks[name][1] then
    decks[name] = table.move(values, 1, #values, 1, {})
  end
  return table.remove(decks[name], math.random(#decks[name]))
end

local REAL_TYPES = "f32,f64,f16,bf16"
---These routines take fewer types than others of their kind.
local TYPES_BY_ROUTINE = {
  asumex = "f32,f64,cf32,cf64,hss,tss",
  rotgex = REAL_TYPES,
  rotmex = REAL_TYPES,
  rotmgex = REAL_TYPES,
  gemmgroupedbatchedex = "tf32," .. REAL_TYPES,
}

---@param routine bb.Routine
---@param entry bb.Entry
---@return string[]
local function types_of(routine, entry)
  if entry.type then
    return { entry.type }
  elseif TYPES_BY_ROUTINE[routine.name] then
    return bb.range(TYPES_BY_ROUTINE[routine.name])
  elseif routine.has.compute then
    return bb.range "f32,tf32,f64,cf32,cf64,hhh,f16,hss,bf16,tss,i8"
  elseif routine.level == 1 then
    return bb.range "f32,f64,cf32,cf64,f16,bf16"
  elseif entry.default_type == "cf32" then
    return bb.range "cf32,ci8"
  end
  return bb.range "f32,f16,hss,bf16,tss"
end

---The values of each key that selects a form of a routine.
local form_choices = { flag = { -2, -1, 0, 1 }, pivoting = { true, false } }
for _, key in ipairs(bb.keys) do
  if key.group == "flag" and not form_choices[key.name] then
    form_choices[key.name] = key.choices
  end
end

---Returns every combination of uplo, trans, side, diag and the like.
---@param routine bb.Routine
---@return table<string, any>[]
local function forms_of(routine)
  local forms = { {} }
  for _, key in ipairs(bb.keys) do
    if routine.has[key.name] and form_choices[key.name] then
      local expanded = {}
      for _, form in ipairs(forms) do
        for _, value in ipairs(form_choices[key.name]) do
          table.insert(expanded, bb.merge(form, { [key.name] = value }))
        end
      end
      forms = expanded
    end
  end
  return forms
end

local DIMENSIONS = { "m", "n", "k", "nrhs" }
local SIZES_BY_LEVEL = {
  [0] = { 0, 1, 2, 3, 5, 8, 16, 17, 31, 32, 33, 65, 130 },
  { 0, 1, 2, 7, 32, 33, 255, 1000, 4097, 70001 },
  { 0, 1, 2, 3, 17, 32, 33, 65, 127, 128, 200, 257, 513 },
  { 0, 1, 2, 3, 8, 17, 32, 33, 64, 65, 127, 130, 264 },
}
local BAND_WIDTHS = { 0, 1, 2, 5, 16, 40 }
---A value that is repeated is dealt more often. False leaves the key at its default.
local VALUES_BY_KEY = {
  kl = BAND_WIDTHS,
  ku = BAND_WIDTHS,
  incx = { 1, 1, 2, -1, -3 },
  incy = { 1, 1, 3, -1, -2 },
  batch = { 1, 2, 2, 3, 3, 7, 7, 0 },
  group_count = { 1, 2, 3 },
  group_size = { 1, 2, 5 },
  stridea = { false, false, 0 },
  int64 = { false, capabilities.has_64_bit_variants },
  pointer_mode = { "host", "device" },
}

---For i8, cuBLAS needs sizes and leading dimensions that are multiples of 4.
---@param type_name string
---@return integer
local function size_multiple(type_name)
  return type_name == "i8" and 4 or 1
end

---@param routine bb.Routine
---@param type_name string
---@param name string The scalar's name.
---@return any[]
local function scalar_values(routine, type_name, name)
  if type_name == "i8" then
    return { 0, 1, 1, 2, -3 }
  end
  -- A cosine is real. With a complex alpha, herkx's product would not be Hermitian.
  local is_real = not type_name:find "^c" or name == "c" or routine.name == "herkx"
  for _, argument in ipairs(routine.arguments) do
    if argument.name == name and argument.real then
      is_real = true
    end
  end
  return { 0, 1, 1, -2.5, is_real and 0.7 or "0.3-1.7i" }
end

---Changes the values in a case that its routine does not allow.
---@param routine bb.Routine
---@param case table<string, any>
local function apply_restrictions(routine, case)
  -- A Hermitian rank-k update takes only trans=N or C, and a complex symmetric one only N or T.
  if routine.has.uplo and routine.has.k and routine.level == 3 and case.trans ~= "N" then
    if routine.name:find "her" then
      case.trans = "C"
    elseif case.type:find "^c" then
      case.trans = "T"
    end
  end
  if routine.name == "gemm" then
    -- A batch would make this a call of cuBLASLt, and not of the entry point.
    case.batch, case.stridea = nil, nil
  elseif routine.has.group_count then
    case.pointer_mode = nil
  elseif routine.name == "matinvbatched" then
    case.n = math.min(case.n, 32)
  elseif routine.name == "gelsbatched" then
    case.m, case.n = math.max(case.m, case.n), math.min(case.m, case.n)
    case.trans = "N"
  end
end

---Gives a case its sizes, its scalars and its other keys.
---@param routine bb.Routine
---@param case table<string, any> It already has its routine, type and form.
local function deal_keys(routine, case)
  for _, name in ipairs(DIMENSIONS) do
    if routine.has[name] then
      local is_band_width = name == "k" and routine.band_width
      local sizes = is_band_width and BAND_WIDTHS or SIZES_BY_LEVEL[routine.level]
      case[name] = size_multiple(case.type) * deal(name, sizes)
    end
  end
  for _, name in ipairs { "alpha", "beta", "c", "s" } do
    if routine.has[name] then
      case[name] = deal(name, scalar_values(routine, case.type, name))
    end
  end
  for _, key in ipairs(bb.keys) do
    local values = VALUES_BY_KEY[key.name]
    -- A routine without entry points is cuBLASLt's, and of these keys it gets only `batch`.
    if values and routine.has[key.name] and (routine.entries[1] or key.name == "batch") then
      case[key.name] = deal(key.name, values) or nil
    end
  end
  apply_restrictions(routine, case)
end

---Gives a case a large k with an awkward remainder. A long sum is split among SMs, and terms are
---most easily lost at its ragged end.
---@param routine bb.Routine
---@param case table<string, any>
local function make_long_sum(routine, case)
  if routine.has.m then
    case.m = deal("long sum m", { 16, 64, 128, 128, 200 })
  end
  case.n = deal("long sum n", { 8, 64, 128, 128, 136 })
  local k_blocks = math.random(64, 400)
  local k_remainder = deal("long sum remainder", { 1, 2, 8, 8, 13, 16, 24, 40, 56, 63 })
  case.k = 64 * k_blocks + size_multiple(case.type) * k_remainder
  case.alpha = 1
  if case.batch then
    case.batch = 2
  end
end

---Gives a case tiny matrices, and a batch count above 65,535, the limit of a grid's y and z.
---@param routine bb.Routine
---@param case table<string, any>
local function make_large_batch(routine, case)
  for _, name in ipairs(DIMENSIONS) do
    if routine.has[name] then
      case[name] = (case.type == "i8" or name == "m") and 4 or 3
    end
  end
  if case.alpha then
    case.alpha = 1
  end
  if routine.has.group_size then
    case.group_count, case.group_size = 2, 35001
  else
    case.batch = deal("large batch", { 65536, 70001 })
  end
end

---Returns sizes at which the largest operand has just over 2^31 elements, or nil if the routine
---has no size.
---@param routine bb.Routine
---@return table<string, any>?
local function large_sizes(routine)
  local has, name = routine.has, routine.name
  local batch_count = (1 << 21) + 1
  if has.group_size then
    return { size = 32, group_count = 1, group_size = batch_count }
  elseif has.batch and name:find "batched" then
    return { size = 32, batch = batch_count }
  elseif routine.level == 1 then
    return has.n and { n = (1 << 31) + 1 } or nil
  elseif has.kl then
    return { size = 1 << 20, kl = 1024, ku = 1024 }
  elseif routine.band_width then
    return { n = 1 << 17, k = 1 << 14 }
  elseif has.side and has.uplo then
    return { m = 64, n = (1 << 25) + 1 }
  end
  -- 46341 is the square root of 2^31, rounded up. A packed matrix stores only half of a square.
  local is_packed = name:find "^.p" or name == "trttp"
  return { size = is_packed and 1 << 16 or 46341, k = has.k and 16 or nil }
end

local is_named = {}
for _, name in ipairs(opt.routines or {}) do
  if not bb.routine(name).entries[1] and not capabilities.tunable_impl then
    error(name .. " is cuBLASLt's, and needs a GPU", 0)
  end
  is_named[name:lower()] = true
end

local cases = {}

---Adds the cases of one routine in one type.
---@param routine bb.Routine
---@param base table<string, any> The keys that all of these cases share.
---@param fraction number The fraction of --cases that this type gets as ordinary cases.
local function add_cases(routine, base, fraction)
  local forms = forms_of(routine)

  ---@param count number
  ---@param adjust? fun(routine: bb.Routine, case: table<string, any>)
  local function add(count, adjust)
    for _ = 1, math.ceil(count) do
      local case = bb.merge(base, deal("form", forms))
      deal_keys(routine, case)
      if adjust then
        adjust(routine, case)
      end
      -- Only the cases for cuBLASLt name an implementation, and it has no 64-bit variants.
      if case.impl then
        case.int64 = nil
      end
      table.insert(cases, case)
    end
  end

  decks = {}
  add(math.max(#forms, opt.cases * fraction))
  if routine.level == 3 and routine.has.k then
    add(opt.cases / (routine.name == "gemmex" and 1 or 12), make_long_sum)
  end
  if routine.name:find "batched" then
    add(1, make_large_batch)
  end
end

for _, routine in ipairs(bb.routines) do
  local is_wanted = not opt.routines or is_named[routine.name]
  for index, entry in ipairs(routine.entries) do
    if is_wanted or is_named[entry.name] then
      local types = types_of(routine, entry)
      local fraction = math.max(1 / #types, 1 / 4)
      for _, type_name in ipairs(types) do
        add_cases(routine, { routine = routine.name, type = type_name }, fraction)
      end
      if opt.large and (index == 1 or is_named[entry.name]) then
        local sizes = large_sizes(routine)
        if sizes then
          table.insert(cases, bb.merge(sizes, { routine = entry.name }))
        end
      end
    end
  end
  -- The routines that have the key `order` can also run through cuBLASLt.
  if is_wanted and routine.has.order and capabilities.tunable_impl then
    for _, type_name in ipairs(bb.range "f32,f64,cf32,f16,bf16") do
      local base = { routine = routine.name, type = type_name, impl = capabilities.tunable_impl }
      add_cases(routine, base, 1 / 4)
    end
  end
end

-- A plan has the smallest leading dimensions, and half of them get some padding. Three quarters of
-- the long sums are padded to a multiple of 8 instead, since only then do the fastest kernels run.
for index, row in ipairs(bb.plan { cases = cases, device = bb.default_device(), seed = 1 }) do
  for _, name in ipairs { "lda", "ldb", "ldc", "lda_inv" } do
    local padding = deal("padding", { 0, 0, 0, 1, 3, 8 }) * size_multiple(row.type)
    if row[name] then
      if (row.k or 0) > 4096 and index % 4 > 0 then
        padding = -row[name] % 8
      end
      if padding > 0 then
        cases[index][name] = row[name] + padding
      end
    end
  end
end

local results = bb.sweep { cases = cases, mode = "untimed" }

-- Reporting

---Returns a shell command that repeats a row's case.
---@param row bb.Row
---@return string
local function command_for(row)
  local words = { "blasbench sweep", row.routine }
  for _, key in ipairs(bb.keys) do
    local value = row[key.name]
    if value ~= nil and value ~= key.default and key.name ~= "routine" and key.name ~= "size" then
      table.insert(words, ("--%s=%s"):format(key.name:gsub("_", "-"), value))
    end
  end
  local library = bb.settings().library
  if library then
    table.insert(words, "--library='" .. library:gsub("'", [['\'']]) .. "'")
  end
  return table.concat(words, " ")
end

local total_by_status, has_run = {}, {}
local lines =
  { { "routine", "functions", "ok", "wrong", "error", "unsupported", "worst error ratio" } }
for _, group in ipairs(results:group "routine") do
  local count_by_status, seen = {}, {}
  local symbol_count, worst_ratio = 0, 0
  for _, row in ipairs(group) do
    count_by_status[row.status] = (count_by_status[row.status] or 0) + 1
    total_by_status[row.status] = (total_by_status[row.status] or 0) + 1
    if row.status == "ok" then
      worst_ratio = math.max(worst_ratio, row.error_ratio or 0)
    end
    if (row.status == "ok" or row.status == "wrong") and not seen[row.symbol] then
      seen[row.symbol] = true
      has_run[row.symbol] = true
      symbol_count = symbol_count + 1
    end
  end
  local line = { group[1].routine, tostring(symbol_count) }
  for _, status in ipairs { "ok", "wrong", "error", "unsupported" } do
    table.insert(line, tostring(count_by_status[status] or 0))
  end
  table.insert(line, ("%.2f"):format(worst_ratio))
  table.insert(lines, line)
end
if not total_by_status.planned then
  print(bb.columns(lines, { false, true, true, true, true, true, true }) .. "\n")
end

for _, row in ipairs(results:filter { status = { "wrong", "error" } }) do
  print(("%s: %s\n  %s"):format(row.status, row.reason, command_for(row)))
end

local entry_count, variant_count = 0, 0
for _, routine in ipairs(bb.routines) do
  for _, entry in ipairs(routine.entries) do
    -- CBLAS adds "_sub" to the name of a function that returns a complex number through a pointer.
    local cblas_symbol = "cblas_" .. entry.name
    if has_run[entry.symbol] or has_run[cblas_symbol] or has_run[cblas_symbol .. "_sub"] then
      entry_count = entry_count + 1
    end
    if entry.symbol_64 and has_run[entry.symbol_64] then
      variant_count = variant_count + 1
    end
  end
end
local counts = {}
for _, status in ipairs { "ok", "wrong", "error", "unsupported", "planned" } do
  if total_by_status[status] then
    table.insert(counts, total_by_status[status] .. " " .. status)
  end
end
local summary = ("%d cases: %s"):format(#results, table.concat(counts, ", "))
if not total_by_status.planned then
  local message = "; they ran %d entry points and %d of their _64 twins"
  summary = summary .. message:format(entry_count, variant_count)
end
print(summary)
