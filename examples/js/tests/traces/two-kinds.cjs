console.log('loaded');
exports.twice = function twice(action) {
  action();
  setImmediate(action);
};
