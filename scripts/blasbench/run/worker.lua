-- A worker is a child process that runs the same script again. It sends messages to its parent as
-- lines of JSON: its rows, and at the end one that says it is done.
local core = require "blasbench.core"
local jsonl = require "blasbench.rows.jsonl"
local session = require "blasbench.run.session"
local text = require "blasbench.util.text"
local values = require "blasbench.util.values"

---@class bb.WorkerSpec
---@field options string[] The words that come before the options that are passed on.
---@field environment? table<string, string> Variables to set.
---@field timeout? number The worker is killed after this many seconds without a message.
---@field on_message fun(message: table<string, any>)
---@field on_output? fun(line: string) Gets each line that the script prints.

---@class bb.Worker
---@field failure? string Why it ended before it was done.
---@field private spec bb.WorkerSpec
---@field private process bb.Process
---@field private last_message_time number
---@field private partial_line string Output that does not end in a newline yet.
---@field private last_output? string Its last line that was not a message, such as an error.
---@field private has_ended? boolean Its process has exited, or was killed.
---@field private is_done? boolean
local Worker = {}
Worker.__index = Worker

local POLL_SECONDS = 0.05
local EXIT_USAGE, EXIT_NOT_FOUND = 2, 127

---Distinguishes a worker's messages from anything else that it prints. It is ASCII's RS.
local MESSAGE_PREFIX = "\30"

---Sends a message from a worker to its parent.
---@param line string A line of JSON.
function Worker.send(line)
  io.stdout:write(MESSAGE_PREFIX, line):flush()
end

---The worker's side: sends every row that `work` records, says that it is done, and exits.
---@param work fun()
function Worker.serve(work)
  session.run.on_exit = nil
  session.run.on_row = function(row)
    Worker.send(jsonl.row_line(row))
  end
  work()
  Worker.send "{}\n"
  core.stop(0)
end

---Returns the command line that runs this script again, with the options that shape its sweeps.
---@param options string[]
---@return string[]
local function command_for(options)
  local run, settings = session.run, session.run.settings
  local words = { "blasbench" }
  if not run.is_embedded then
    words[1] = core.own_path() or "blasbench"
  end
  table.move(run.script_words, 1, #run.script_words, 2, words)
  table.move(options, 1, #options, #words + 1, words)
  for _, library in ipairs(settings.libraries or { settings.library }) do
    table.insert(words, "--library=" .. library)
  end
  if settings.budget then
    table.insert(words, "--budget=" .. text.of(settings.budget))
  end
  if settings.timeout then
    table.insert(words, "--timeout=" .. text.of(settings.timeout))
  end
  if settings.seed then
    table.insert(words, "--seed=" .. table.concat(settings.seed, ","))
  end
  if settings.no_check then
    table.insert(words, "--no-check")
  end
  return table.move(run.arguments, 1, #run.arguments, #words + 1, words)
end

---@param spec bb.WorkerSpec
---@return bb.Worker
function Worker.start(spec)
  local environment = values.assignments(values.merge(core.environment(), spec.environment))
  local process = core.spawn(command_for(spec.options), environment, true)
  return setmetatable(
    { spec = spec, process = process, last_message_time = core.now(), partial_line = "" },
    Worker
  )
end

---Kills the process if it has not ended.
function Worker:close()
  self.process:close()
end
Worker.__close = Worker.close

---@private
---@param line string
function Worker:handle_line(line)
  local message = jsonl.decode(line:match(MESSAGE_PREFIX .. "(.*)") or "")
  if message then
    self.last_message_time = core.now()
    if next(message) then
      self.spec.on_message(message)
    else
      self.is_done = true
    end
    return
  end
  if line:find "%S" then
    self.last_output = line:gsub("^blasbench: ", "")
  end
  if self.spec.on_output and not self.is_done and not line:find "^blasbench: " then
    self.spec.on_output(line)
  end
end

---Returns why the worker failed. If the cause is the script's, this raises an error instead.
---@private
---@param status integer
---@param signal string?
---@return string
function Worker:describe_failure(status, signal)
  if signal then
    return "its process ended by a signal: " .. signal
  elseif status == EXIT_USAGE and self.last_output then
    return core.usage_error(self.last_output)
  elseif status == EXIT_NOT_FOUND and not self.last_output then
    return core.runtime_error "a host needs the program blasbench on its PATH, to start a worker"
  end
  return self.last_output or ("its process ended with status %d"):format(status)
end

---Handles the worker's new output, and notices whether it has exited or timed out.
---@private
function Worker:poll()
  -- Get the status first. If the process has exited, the reads below then see all of its output.
  local status, signal = self.process:status()
  for bytes in self.process.read, self.process do
    local lines = self.partial_line .. bytes
    for line in lines:gmatch "([^\n]*)\n" do
      self:handle_line(line)
    end
    self.partial_line = lines:sub((lines:match "^.*\n()" or 1))
  end

  local timeout = self.spec.timeout
  if status then
    if not self.is_done then
      self.failure = self:describe_failure(status, signal)
    end
    self.has_ended = true
  elseif timeout and core.now() - self.last_message_time > timeout then
    if not self.is_done then
      self.failure = ("its process gave no row for %s s, and was killed"):format(text.of(timeout))
    end
    self.has_ended = true
    self:close()
  end
end

---Handles the messages of some workers until all have ended.
---@param workers bb.Worker[]
function Worker.wait_for(workers)
  repeat
    core.sleep(POLL_SECONDS)
    local busy = false
    for _, worker in ipairs(workers) do
      if not worker.has_ended then
        worker:poll()
        busy = busy or not worker.has_ended
      end
    end
  until not busy
end

return Worker
