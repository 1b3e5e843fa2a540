-- Collects the GEMMs to be tuned from logs, records and CSV files.
local catalog = require "blasbench.schema.catalog"
local core = require "blasbench.core"
local csv_cases = require "blasbench.import.csv.cases"
local fields = require "blasbench.schema.fields"
local identity = require "blasbench.schema.identity"
local jsonl = require "blasbench.rows.jsonl"
local lt_case = require "blasbench.tools.tune.lt_case"
local read_log = require "blasbench.import.log.read"
local session = require "blasbench.run.session"
local sweep = require "blasbench.sweep.run"
local text = require "blasbench.util.text"
local values = require "blasbench.util.values"

local inputs = {}

---Beside what is computed, these keys are taken from a file. The rest say how it was measured.
local KEPT_KEYS = { label = true, count = true, cache = true, size = true }

local LAYOUT_KEYS = "lda ldb ldc ldd ldaux stridea strideb stridec strided"

---A file has these keys in full. They get their defaults again if the key they follow is replaced.
local FOLLOWERS = {
  type = "atype btype ctype outtype compute biastype auxtype",
  size = "m n k " .. LAYOUT_KEYS,
  m = LAYOUT_KEYS, n = LAYOUT_KEYS, k = LAYOUT_KEYS, transa = LAYOUT_KEYS, transb = LAYOUT_KEYS,
}

---@param case table<string, any>
---@param overrides table<string, any>
---@return table<string, any>
local function call_of(case, overrides)
  local call = {}
  for name, value in pairs(case) do
    if KEPT_KEYS[name] or identity.aspect(name) == "problem" then
      call[name] = value
    end
  end
  for name in pairs(overrides) do
    for follower in (FOLLOWERS[name] or ""):gmatch "%S+" do
      call[follower] = nil
    end
  end
  -- A winner must beat the classic API if that is what the program calls.
  if case.impl == "cublas" then
    call.impl = case.impl
    call.algo = math.tointeger(case.algo)
  end
  return setmetatable(values.merge(call, overrides), getmetatable(case))
end

---@param path string
---@return table<string, any>[]
local function cases_of_record(path)
  local cases = {}
  for _, row in ipairs(jsonl.read(path).rows) do
    -- A record of tune has two rows for a call.
    if row.tuned == nil or row.tuned == "default" then
      table.insert(cases, fields.spec_of(row))
    end
  end
  return cases
end

---@param paths string[]
---@return table<string, any>[] cases
---@return integer unreadable_calls The calls in logs that have no case.
local function read_cases(paths)
  local cases, logs, unreadable_calls = {}, {}, 0
  ---@param list table<string, any>[]
  local function add(list)
    table.move(list, 1, #list, #cases + 1, cases)
  end
  for _, path in ipairs(paths) do
    local extension = path:lower():match "%.(%w+)$"
    if extension == "jsonl" then
      add(cases_of_record(path))
    elseif extension == "csv" or extension == "tsv" then
      add((csv_cases.read(path)))
    else
      table.insert(logs, path)
    end
  end
  if logs[1] then
    local log = read_log.log(logs, true)
    add(log.cases)
    for _, note in ipairs(log.notes_on_files) do
      session.notice(note)
    end
    for _, skipped in ipairs(log.skipped) do
      unreadable_calls = unreadable_calls + skipped.count
    end
  end
  return cases, unreadable_calls
end

---Returns the calls that can be tuned, as the `cases` of a sweep. Equal calls become one, with the
---sum of their counts.
---@param paths string[] A name that ends in .jsonl is a record, in .csv or .tsv a list, else a log.
---@param overrides? table<string, any> Keys that replace those in the files.
---@return table<string, any>[]
function inputs.read(paths, overrides)
  if type(paths) ~= "table" or type(paths[1]) ~= "string" or type(overrides or {}) ~= "table" then
    core.usage_error "read_gemms takes a list of paths, and perhaps a table of keys"
  end
  local cases, left_out = read_cases(paths)
  local entries = {}
  for _, case in ipairs(cases) do
    if catalog.routine(case.routine or "gemm").name:find "gemm" then
      table.insert(entries, call_of(case, overrides or {}))
    else
      left_out = left_out + (case.count or 1)
    end
  end
  local spec = { routine = "gemm", impl = "cublaslt", cases = entries }
  spec.device = session.run.settings.device or 0
  local calls, by_identity = {}, {}
  local rows = {}
  if entries[1] then
    rows = sweep.plan(spec)
  end
  for _, row in ipairs(rows) do
    local case = lt_case.of(row)
    local planned = case and core.plan(case)
    if planned then
      local id = identity.measurement(values.merge(planned, { device = row.device }))
      if not by_identity[id] then
        by_identity[id] = values.merge(fields.spec_of(row), { count = 0 })
        table.insert(calls, by_identity[id])
      end
      by_identity[id].count = by_identity[id].count + (row.count or 1)
    else
      left_out = left_out + (row.count or 1)
    end
  end
  local scope = "tune takes only plain and strided GEMMs on a GPU that can be replayed exactly"
  if not calls[1] then
    local names = table.concat(paths, ", ")
    core.usage_error(("there is nothing to tune in %s; %s"):format(names, scope))
  elseif left_out > 0 then
    session.notice(("%s, which leaves out %s"):format(scope, text.counted(left_out, "call")))
  end
  return calls
end

return inputs
