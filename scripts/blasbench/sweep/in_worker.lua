-- Measures the cases of a library that cannot share this process. A worker runs the script again
-- with that library. It gets the rows of the earlier sweeps from its parent, measures its own cases
-- when it reaches their sweep, and exits.
local catalog = require "blasbench.schema.catalog"
local core = require "blasbench.core"
local fields = require "blasbench.schema.fields"
local files = require "blasbench.util.files"
local grouping = require "blasbench.util.grouping"
local identity = require "blasbench.schema.identity"
local jsonl = require "blasbench.rows.jsonl"
local script_fields = require "blasbench.schema.script_fields"
local session = require "blasbench.run.session"
local text = require "blasbench.util.text"
local Worker = require "blasbench.run.worker"

---@class bb.WorkerTask
---@field library string
---@field library_kind string
---@field history bb.Row[][] The rows of the sweeps before its own; see bb.Run.
---@field cases string[] The identities of the cases to measure.

local in_worker = {}

---@param case bb.Planned
---@return string
local function id_of(case)
  return identity.measurement(case.row)
end

---Returns a row without the values that JSON cannot hold, which a script may have put there.
---@param row bb.Row
---@return table<string, any>
local function plain_copy(row)
  local copy = {}
  for name, value in pairs(row) do
    local kind = type(value)
    if type(name) == "string" and (kind == "number" or kind == "string" or kind == "boolean") then
      copy[name] = value
    end
  end
  return copy
end

---A task is JSON Lines. After its first line, each row follows a line that starts its sweep.
---@param path string
---@param cases bb.Planned[]
local function write_task(path, cases)
  local first, ids = cases[1].row, {}
  for index, case in ipairs(cases) do
    ids[index] = id_of(case)
  end
  local kind = catalog.capabilities(first.device).library
  local lines = { jsonl.json { library = first.library, library_kind = kind, cases = ids } .. "\n" }
  for _, rows in ipairs(session.run.history) do
    table.insert(lines, "{}\n")
    for _, row in ipairs(rows) do
      table.insert(lines, jsonl.row_line(plain_copy(row)))
    end
  end
  files.write(path, table.concat(lines))
end

---@param path string
---@return bb.WorkerTask
function in_worker.read_task(path)
  local file <close> = files.open(path)
  local task = jsonl.decode(file:read "l" or "") or {}
  if type(task.cases) ~= "table" then
    core.usage_error(path .. " is not the task of a worker")
  end
  task.history = {}
  for line in file:lines() do
    local row = jsonl.decode(line) or {}
    if next(row) then
      script_fields.adopt_row(row)
      table.insert(task.history[#task.history], row)
    else
      table.insert(task.history, {})
    end
  end
  return task
end

---The worker's side: picks its own cases from the sweep, measures them, and exits.
---@param planned bb.Planned[]
---@param measure fun(cases: bb.Planned[])
function in_worker.serve(planned, measure)
  local _, by_id = grouping.by(planned, id_of)
  local cases = {}
  for index, id in ipairs(session.run.task.cases) do
    cases[index] = table.remove(by_id[id] or {}, 1)
    if not cases[index] then
      core.usage_error(
        "the script was run again for another library, and then gave other cases or data; "
          .. "make it repeatable, as with math.randomseed(1)"
      )
    end
  end
  Worker.send '{"started":true}\n'
  Worker.serve(function()
    measure(cases)
  end)
end

---Raises an error if a library needs a worker, but none can be started.
---@param library string
function in_worker.check_possible(library)
  local name = text.printable(library)
  if not session.run.script_words or session.run.task then
    local message = "%s cannot share a process with a library that is loaded, and only a script "
      .. "that blasbench starts from a file or from -e can be given another process"
    core.usage_error(message:format(name))
  elseif library:find "/" and not core.file_size(library) then
    core.runtime_error(("cannot load %s: there is no such file"):format(name))
  end
end

---Replaces a planned row's fields by those that the worker has sent.
---@param row bb.Row
---@param measured table<string, any>
local function complete(row, measured)
  for name in pairs(row) do
    row[name] = nil
  end
  for name, value in pairs(measured) do
    row[name] = value
  end
  row.cases_left = nil
  script_fields.adopt_row(row)
  -- The worker has counted this process, which holds the GPU open but leaves it idle.
  for _, opened in ipairs(session.opened) do
    if row.other_processes and opened.device == row.device then
      row.other_processes = row.other_processes > 1 and row.other_processes - 1 or nil
      break
    end
  end
end

---Measures cases of one library in a worker. If that ends early, this sets the run's `halted`.
---@param cases bb.Planned[] In the order in which they are to be measured.
---@param on_row fun(row: bb.Row) Is called when a case's row is complete.
function in_worker.measure(cases, on_row)
  local task_file <close> = setmetatable({ path = os.tmpname() }, {
    __close = function(self)
      os.remove(self.path)
    end,
  })
  write_task(task_file.path, cases)
  local options = { "--worker-task=" .. task_file.path, "--quiet" }
  if session.run.settings.device then
    table.insert(options, "--device=" .. table.concat(session.run.settings.device, ","))
  end

  local _, waiting = grouping.by(cases, id_of)
  local has_started, last_row = false, nil
  local worker <close> = Worker.start {
    options = options,
    on_message = function(message)
      local case = message.status and table.remove(waiting[identity.measurement(message)] or {}, 1)
      if case then
        last_row = case.row
        complete(case.row, message)
        on_row(case.row)
      end
      has_started = has_started or message.started == true
    end,
    -- What the script printed before its sweep has been printed here already.
    on_output = function(line)
      if has_started then
        print(line)
      end
    end,
  }
  Worker.wait_for { worker }

  for _, case in ipairs(cases) do
    local row = case.row
    if row.status == "planned" then
      if worker.failure or not (last_row and last_row.reason) then
        row.status, row.reason_code = "error", "failed"
        row.reason = "no result: " .. (worker.failure or "its process did not reach this sweep")
        on_row(row)
        last_row = row
      end
      session.run.halted = fields.summary(last_row) .. ": " .. last_row.reason
      return
    end
  end
end

return in_worker
