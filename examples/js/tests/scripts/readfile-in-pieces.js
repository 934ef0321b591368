// Node reads 512 KiB a trip, so the small file wins.
const fs = require('fs');
const big = 'big.tmp';
fs.writeFile(big, Buffer.alloc(4e6), () => {
  fs.readFile(big, () => { console.log('big'); fs.writeFile(big, '', () => {}); });
  fs.readFile(__filename, () => console.log('small'));
});
