-- Runs a user's program in the foreground, with its own input and output.
local core = require "blasbench.core"
local values = require "blasbench.util.values"

local program = {}

---@param command any
---@return boolean
function program.is_command(command)
  if type(command) ~= "table" or not command[1] then
    return false
  end
  for _, word in ipairs(command) do
    if type(word) ~= "string" then
      return false
    end
  end
  return true
end

---@param command string[]
---@param variables table<string, string|false> Changes to the environment. False removes one.
---@return integer status The exit status, as a shell reports it.
function program.run(command, variables)
  local environment = core.environment()
  for name, value in pairs(variables) do
    environment[name] = value or nil
  end
  io.stdout:flush()
  return (core.execute(command, values.assignments(environment)))
end

---Two exit statuses say that a program did not start. A shell that did start passes them on.
local NOT_STARTED = {
  [126] = "could not be run, or a command inside it could not be run",
  [127] = "was not found, or a command inside it was not found",
}

---Returns the reason, if an exit status is one that a shell gives to a command that did not start.
---@param status integer
---@return string? cause Words to follow the program's name, or nil if it has run.
function program.why_not_started(status)
  return NOT_STARTED[status]
end

return program
