import { twice } from './two-kinds.cjs';

twice(function each() {
  console.log('each');
});
const { greet } = await import('./dep.mjs');
greet('late');
