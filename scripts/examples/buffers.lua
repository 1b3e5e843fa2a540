-- Calls BLAS directly, without a sweep. A handle's methods take cuBLAS's order of arguments.
local bb = require "blasbench"

local device = bb.device()
local blas <close> = device:handle()
local x <close> = device:buffer("f64", { 3, -9, 4, 9 })

print("the largest is element", blas:idamax(#x, x, 1))
blas:dscal(#x, 0.5, x, 1)
print("halved", table.concat(x:totable(), " "))
print("a call out of bounds", select(2, pcall(blas.idamax, blas, 5, x, 1)))
