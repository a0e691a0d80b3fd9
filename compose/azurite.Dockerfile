# Microsoft's Azure Storage emulator, for the demo only.

FROM node:20-slim AS azurite
RUN npm install --global --ignore-scripts azurite@3.35.0
COPY compose/create-container.js /opt/demo/create-container.js
USER 1000:1000
WORKDIR /tmp
