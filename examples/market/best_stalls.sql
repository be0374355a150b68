SELECT stall, pence FROM takings WHERE pence > 1000 ORDER BY pence DESC;
