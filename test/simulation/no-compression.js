// Stands in for fflate, whose set-up for each small item would be a sixth of a run's time.
export const deflateSync = (bytes) => bytes;
export const inflateSync = (bytes) => bytes;
